"""What a terminal shows."""

import os
import pty
import subprocess
from contextlib import suppress

from tests.support import COHORT, COMMAND

SHOW_CURSOR = b"\x1b[?25h"
SCAN = [*COMMAND, "epistasis", "--bfile", COHORT, "--chr", "1-2", "--epi1", "0.1"]


def on_a_terminal(command):
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        # Linux reports the other end's closing as an error.
        with suppress(OSError):
            while part := os.read(ours, 1 << 16):
                shown += part
    os.close(ours)
    return process.returncode, shown


def test_a_failed_write_is_reported_after_the_bar_has_gone(tmp_path):
    status, shown = on_a_terminal(["sh", "-c", 'ulimit -f 100; "$@"', "sh", *SCAN, "--out", tmp_path / "s"])
    assert status == 1
    assert shown.rindex(b"Scanning pairs") < shown.rindex(SHOW_CURSOR) < shown.index(b"Error: ")
    assert [path.name for path in tmp_path.iterdir()] == ["s.epistasis.failed.log"]


def test_a_streamed_table_has_no_bar_drawn_over_it():
    status, shown = on_a_terminal([*SCAN, "--out", "-"])
    assert status == 0
    assert b"\nCHROM1\t" in shown
    assert b"\x1b" not in shown

import os
import resource
import subprocess

import pytest

from genoscan.errors import InputError
from genoscan.io.outputs import Outputs, name_part
from tests.support import COHORT, COMMAND


def test_more_files_than_the_soft_limit(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, limits[1]))
    try:
        outputs = Outputs(str(tmp_path / "a"))
        for number in range(300):
            outputs.open(f".{number}").write(b"x")
        outputs.publish()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["x"] * 300


def test_a_long_name_in_any_script_fits_a_file_name():
    assert name_part("身長" * 60) == ("身長" * 60)[:33]


def test_a_stream_is_not_a_prefix(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="--out -"):
        Outputs(str(tmp_path / "pipe"))


def test_a_file_is_not_a_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is not a folder"):
        Outputs(str(tmp_path / "file" / "a")).open(".log")


@pytest.mark.parametrize(("closed", "out", "rows"), [(1, "a", 0), (2, "-", 151)])
def test_closed_streams(tmp_path, closed, out, rows):
    command = ["sh", "-c", f'"$@" {closed}>&-', "sh", *COMMAND, "assoc", "--bfile", COHORT, "--chr", "1", "--out", out]
    done = subprocess.run(command, capture_output=True, cwd=tmp_path, check=True)
    assert len(done.stdout.splitlines()) == rows

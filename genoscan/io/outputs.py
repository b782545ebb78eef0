"""A run's output files, which take their final names only when the whole run has succeeded."""

import os
import re
import sys
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from genoscan.errors import InputError
from genoscan.io.results import TableWriter

STDOUT = "-"


def name_part(text: str) -> str:
    """A user's name for something, made safe to put in a file name."""
    return re.sub(r"[^\w.+=-]", "_", text)[:100]


class Outputs:
    """The files under one prefix. With the prefix "-" there is only the main table, on standard output."""

    def __init__(self, prefix: str, inputs: Iterable[Path] = ()) -> None:
        if not prefix or prefix.endswith(os.sep) or prefix in (".", ".."):
            raise InputError(
                f"--out {prefix!r} names a folder. Add the start of a file name, as in {Path(prefix, 'run')}."
            )
        self.prefix = prefix
        self._inputs = [path for path in inputs if path.exists()]
        self._pending: dict[Path, tuple[Path, BinaryIO]] = {}
        self._stdout_taken = False

    @property
    def streaming(self) -> bool:
        return self.prefix == STDOUT

    def open(self, suffix: str) -> BinaryIO:
        if self.streaming:
            raise InputError("This command writes several files, so --out needs a prefix, not '-'.")
        path = Path(self.prefix + suffix)
        if path.exists() and any(path.samefile(source) for source in self._inputs):
            raise InputError(f"{path} is an input, and the output would replace it. Choose another --out.")
        # Some file systems ignore case.
        if any(str(path).casefold() == str(other).casefold() for other in self._pending):
            raise InputError(f"Two results would both be written to {path}. Rename one of the traits.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} exists and is not a plain file. Choose another --out.")
        partial = path.with_name(f".genoscan-{uuid.uuid4().hex[:12]}.partial")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._pending[path] = (partial, partial.open("xb"))
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None
        return self._pending[path][1]

    def main_table(self, suffix: str) -> TableWriter:
        if not self.streaming:
            return TableWriter(self.open(suffix))
        if self._stdout_taken:
            raise InputError("--out - streams one table. Choose one trait with --pheno-name, or give a prefix.")
        self._stdout_taken = True
        return TableWriter(sys.stdout.buffer)

    @property
    def paths(self) -> list[Path]:
        return list(self._pending)

    def publish(self) -> None:
        if self._stdout_taken:
            sys.stdout.flush()
        # A full disk shows when a file is closed, so all are closed before any is renamed.
        for _, file in self._pending.values():
            file.close()
        for path, (partial, _) in reversed(self._pending.items()):
            partial.replace(path)
        self._pending.clear()

    def discard(self) -> None:
        for partial, file in self._pending.values():
            with suppress(OSError):
                file.close()
            partial.unlink(missing_ok=True)
        self._pending.clear()

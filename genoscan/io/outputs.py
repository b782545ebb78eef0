"""A run's output files, which take their final names only when the whole run has succeeded."""

import errno
import fcntl
import os
import re
import resource
import sys
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import BinaryIO

import polars as pl

from genoscan.errors import InputError
from genoscan.io.results import TableWriter

STDOUT = "-"
# Room for inputs, libraries and threads.
_OTHER_FILES = 256


def name_part(text: str) -> str:
    """A user's name for something, made safe to put in a file name."""
    # File systems count a name's bytes, not its characters.
    return re.sub(r"[^\w.+=-]", "_", text).encode()[:100].decode(errors="ignore")


def allow_open_files(files: int) -> None:
    """Thousands of traits have a file each, and the usual soft limit is 1,024, or 256 on macOS."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < (wanted := files + _OTHER_FILES):
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))


def lock(descriptor: int, *, wait: bool) -> None:
    """Some cluster file systems have no locks. Runs there must not share a prefix."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.EBADF):
            raise


class Outputs:
    """The files under one prefix. With the prefix "-" there is only the main table, on standard output."""

    def __init__(self, prefix: str, inputs: Iterable[Path] = ()) -> None:
        if not prefix or prefix.endswith(os.sep) or prefix in (".", ".."):
            raise InputError(
                f"--out {prefix!r} names a folder. Add the start of a file name, as in {Path(prefix, 'run')}."
            )
        if prefix == "/dev/stdout" or Path(prefix).is_char_device() or Path(prefix).is_fifo():
            raise InputError(
                f"--out is the start of file names, not a stream such as {prefix}. Give --out - to stream."
            )
        self.prefix = prefix
        inputs = list(inputs)
        self.inputs = [path for path in inputs if path.exists()]
        self.reads_a_stream = any(str(path) == STDOUT or path.is_fifo() or path.is_char_device() for path in inputs)
        # In the names of this run's temporary files.
        self.token = uuid.uuid4().hex
        self._numbers = count()
        self._pending: dict[Path, tuple[Path, BinaryIO]] = {}
        self._stdout_taken = False

    @property
    def streaming(self) -> bool:
        return self.prefix == STDOUT

    def check(self, suffix: str) -> Path:
        """The path of an output, if it may be written."""
        if self.streaming:
            raise InputError("This command writes several files, so --out needs a prefix, not '-'.")
        path = Path(self.prefix + suffix)
        if path.exists() and any(path.samefile(source) for source in self.inputs):
            raise InputError(f"{path} is an input, and the output would replace it. Choose another --out.")
        # Some file systems ignore case.
        if any(str(path).casefold() == str(other).casefold() for other in self._pending):
            raise InputError(f"Two results would both be written to {path}. Rename one of the traits.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} exists and is not a plain file. Choose another --out.")
        return path

    def scratch_path(self) -> Path:
        """A new hidden name beside the outputs."""
        return Path(f"{self.prefix}.").with_name(f".genoscan-{self.token}-{next(self._numbers)}.partial")

    def open(self, suffix: str) -> BinaryIO:
        path = self.check(suffix)
        partial = self.scratch_path()
        allow_open_files(len(self._pending))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._pending[path] = (partial, partial.open("xb"))
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            remedy = "Run fewer traits at once." if error.errno == errno.EMFILE else "Choose another --out."
            cause = f"{path.parent} is not a folder" if error.errno == errno.EEXIST else error.strerror
            raise InputError(f"Cannot write {path}: {cause}. {remedy}") from None
        return self._pending[path][1]

    def main_table(self, suffix: str) -> TableWriter:
        if not self.streaming:
            return TableWriter(self.open(suffix))
        if self._stdout_taken:
            raise InputError("--out - streams one table. Choose one trait with --pheno-name, or give a prefix.")
        self._stdout_taken = True
        return TableWriter(sys.stdout.buffer)

    def side_table(self, suffix: str, table: pl.DataFrame) -> None:
        """Write a whole table that goes with the main one, unless that is streamed."""
        if not self.streaming:
            TableWriter(self.open(suffix)).write(table)

    def trait_tables(self, trait_name: str, kind: str) -> "TraitTables":
        stem = f".{name_part(trait_name)}.{kind}"
        return TraitTables(self, stem, self.main_table(f"{stem}.tsv"))

    @property
    def paths(self) -> list[Path]:
        return list(self._pending)

    def publish(self) -> None:
        if self._stdout_taken:
            sys.stdout.flush()
        # A full disk shows when a file is closed, so all are closed before any is renamed.
        for _, file in self._pending.values():
            file.close()
        if self._pending:
            # Two runs on one prefix must not leave a mixture of their files.
            folder = os.open(next(iter(self._pending)).parent, os.O_RDONLY)
            try:
                lock(folder, wait=True)
                for path, (partial, _) in reversed(self._pending.items()):
                    partial.replace(path)
            finally:
                os.close(folder)
        self._pending.clear()

    def remove(self, suffix: str) -> None:
        """Delete an earlier run's file that would now mislead."""
        with suppress(InputError, OSError):
            self.check(suffix).unlink()

    def discard(self, keep: BinaryIO | None = None) -> None:
        for path, (partial, file) in list(self._pending.items()):
            if file is not keep:
                with suppress(OSError):
                    file.close()
                partial.unlink(missing_ok=True)
                del self._pending[path]


@dataclass(frozen=True)
class TraitTables:
    """PREFIX.<trait>.<kind>.tsv, which is open, and the side tables PREFIX.<trait>.<kind>-<name>.tsv."""

    outputs: Outputs
    stem: str
    main: TableWriter

    def write_sides(self, **tables: pl.DataFrame) -> None:
        for name, table in tables.items():
            self.outputs.side_table(f"{self.stem}-{name}.tsv", table)

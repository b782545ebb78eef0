"""The finished shards under a prefix, and what must be the same in all of them."""

import glob
import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from genoscan import __version__
from genoscan.errors import InputError
from genoscan.io.folders import visible_files
from genoscan.io.journal import END, HEADER, Journal
from genoscan.io.outputs import allow_open_files
from genoscan.runtime.jobs import Key, Shard

_NAME = re.compile(r"\.([a-z-]+)\.(\d+)-of-(\d+)\.shard")
_HASHED_UP_TO = 32 << 20
_LISTED = 20
# What runs leave in a folder of inputs, if that is also where they write.
_OWN_SUFFIXES = (".shard", ".checkpoint", ".log")


def shard_stem(command: str, shard: Shard) -> str:
    return f".{command}.{shard.number}-of-{shard.count}"


def file_stamps(paths: Iterable[Path]) -> list[list[str]]:
    """Each file's name, and what shows a change: its contents if it is small, and else its size and time."""
    files = []
    for path in paths:
        files += [file for file in visible_files(path) if file.suffix not in _OWN_SUFFIXES] if path.is_dir() else [path]
    return [[file.name, _stamp(file)] for file in files if file.is_file()]


def _stamp(file: Path) -> str:
    if (status := file.stat()).st_size > _HASHED_UP_TO:
        return f"{status.st_size} {status.st_mtime_ns}"
    return hashlib.sha256(file.read_bytes()).hexdigest()


def difference(first: dict[str, Any], second: dict[str, Any]) -> str | None:
    """How two runs' identities differ, if they do."""
    if first["version"] != second["version"]:
        return f"genoscan {first['version']} against {second['version']}"
    if first["command"] != second["command"]:
        return f"{first['command']} against {second['command']}"
    if options := [name for name, value in first["options"].items() if second["options"].get(name) != value]:
        return f"the value of {', '.join(options)}"
    if changed := set(map(tuple, first["files"])) ^ set(map(tuple, second["files"])):
        return f"the contents of {_listed(sorted({name for name, _ in changed}))}"
    return None if first["files"] == second["files"] else "the order of the input files"


def find_shards(prefix: str) -> list["Shards"]:
    """A set for each command that has shards under the prefix."""
    by_command: dict[str, list[Path]] = {}
    for name in sorted(glob.glob(f"{glob.escape(prefix)}.*.shard")):  # noqa: PTH207 (a prefix is not a folder)
        if match := _NAME.fullmatch(name.removeprefix(prefix)):
            by_command.setdefault(match[1], []).append(Path(name))
    if not by_command:
        raise InputError(f"There are no finished shards under {prefix}. Give the --out of the runs with --parallel.")
    return [Shards(paths) for paths in by_command.values()]


class Shards:
    """A store that is read from every shard of one run. It refuses any that are missing, repeated or mismatched."""

    def __init__(self, paths: list[Path]) -> None:
        allow_open_files(len(paths))
        journals = [Journal(path, os.open(path, os.O_RDONLY)) for path in paths]
        if damaged := [journal.path for journal in journals if not {HEADER, END} <= journal.places.keys()]:
            raise InputError(f"Damaged or incomplete: {_listed(damaged)}. Run those shards again.")
        headers = [journal.load(HEADER) for journal in journals]
        self.header: dict[str, Any] = max(headers, key=lambda one: sum(_alike(one, other) for other in headers[:50]))
        usual = paths[headers.index(self.header)]
        for path, header in zip(paths, headers, strict=True):
            if not _alike(header, self.header):
                cause = difference(header["identity"], self.header["identity"]) or "the number of shards"
                raise InputError(f"{path} does not match {usual}: they differ in {cause}. Rerun or remove one of them.")
        if (version := self.header["identity"]["version"]) != __version__:
            raise InputError(f"{usual} is from genoscan {version}, and this is {__version__}. Merge with that version.")
        self.count: int = self.header["shard"][1]
        numbers = Counter(header["shard"][0] for header in headers)
        for number, copies in numbers.items():
            if copies > 1:
                same = [path for path, header in zip(paths, headers, strict=True) if header["shard"][0] == number]
                raise InputError(
                    f"Shard {number} of {self.count} is repeated, in {_listed(same)}. Run the other again."
                )
        if missing := [number for number in range(1, self.count + 1) if number not in numbers]:
            raise InputError(
                f"Missing or unfinished, of the {self.count} shards like {usual}: {_listed(missing)}. "
                f"Run each with --parallel K {self.count}, and merge again."
            )
        self._journals = {key: journal for journal in journals for key in journal.places}

    def __contains__(self, key: Key) -> bool:
        return key in self._journals

    def load(self, key: Key) -> Any:
        return self._journals[key].load(key)

    def save(self, key: Key, result: Any) -> None:
        """What a merge computes is not kept."""


def _alike(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return bool(first["identity"] == second["identity"] and first["shard"][1] == second["shard"][1])


def _listed(items: list[Any]) -> str:
    return ", ".join(map(str, items[:_LISTED])) + (f" and {len(items) - _LISTED} more" if len(items) > _LISTED else "")

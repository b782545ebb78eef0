"""Inputs that may be given as a folder."""

from collections.abc import Iterable
from pathlib import Path

from genoscan.errors import InputError


def visible_files(folder: Path) -> list[Path]:
    """In order of name. Hidden ones are unfinished outputs, or what macOS and NFS leave behind."""
    return sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))


def expand_folders(given: Iterable[Path]) -> list[Path]:
    """A folder stands for its files."""
    paths = []
    for place in given:
        if not (found := visible_files(place) if place.is_dir() else [place]):
            raise InputError(f"{place}: the folder holds no files.")
        paths += found
    return paths

"""Finding the results under a prefix, and reading their tables back."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from genoscan.errors import InputError
from genoscan.io.results import unescape
from genoscan.io.run_logs import RunLog, read_log
from genoscan.runtime.log import log

_PIECE_BYTES = 16 << 20
_REMEDY = "Run the command that wrote it again, or move the file away."


@dataclass(frozen=True)
class Result:
    """The files that one command wrote for one trait. A suffix follows the trait, as in ".assoc.tsv"."""

    prefix: str
    # As it stands in the file names; empty where they have none.
    trait: str
    suffix: str
    log: RunLog | None = None

    def path(self, suffix: str | None = None) -> Path:
        return Path(self.prefix + (f".{self.trait}" if self.trait else "") + (suffix or self.suffix))

    def has(self, suffix: str) -> bool:
        """Whether this side file exists, and was not left by an earlier run with other options."""
        return self.path(suffix).is_file() and (self.log is None or self.log.wrote(self.path(suffix)))

    def columns(self, suffix: str | None = None) -> list[str]:
        with self.path(suffix).open("rb") as file:
            return self._parse(file.readline(), suffix).columns

    def read(
        self, suffix: str | None = None, *, texts: Sequence[str] = (), numbers: Sequence[str] = ()
    ) -> pl.DataFrame:
        """These columns, in the file's order, with null for NA."""
        return pl.concat(self.pieces(suffix, texts=texts, numbers=numbers), rechunk=True)

    def pieces(
        self, suffix: str | None = None, *, texts: Sequence[str] = (), numbers: Sequence[str] = ()
    ) -> Iterator[pl.DataFrame]:
        """As `read`, some rows at a time. There is at least one piece, which may be empty."""
        path, present = self.path(suffix), self.columns(suffix)
        types = dict.fromkeys(texts, pl.String()) | dict.fromkeys(numbers, pl.Float64())
        if absent := [name for name in types if name not in present]:
            raise InputError(f"{path}, line 1: there is no column {absent[0]}. {_REMEDY}")
        wanted = {name: types[name] for name in present if name in types}
        with path.open("rb") as file:
            header = file.readline()
            while True:
                piece = self._parse(b"".join((header, file.read(_PIECE_BYTES), file.readline())), suffix, wanted)
                yield piece.with_columns(unescape(pl.col(name)) for name in texts)
                if not file.peek(1):
                    return

    def _parse(self, data: bytes, suffix: str | None, types: Mapping[str, pl.DataType] | None = None) -> pl.DataFrame:
        if not data.endswith(b"\n"):
            raise InputError(f"{self.path(suffix)} is cut short. {_REMEDY}")
        try:
            return pl.read_csv(
                data,
                separator="\t",
                null_values="NA",
                infer_schema=False,
                columns=list(types) if types else None,
                schema_overrides=types,
            )
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{self.path(suffix)}: {str(error).splitlines()[0].rstrip('.')}. {_REMEDY}") from None


class Prefix:
    """The files whose names start with a prefix and a dot."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        start = Path(f"{prefix}.x")
        stem = start.name.removesuffix("x")
        files = sorted(start.parent.iterdir()) if start.parent.is_dir() else []
        self._ends = [f".{file.name.removeprefix(stem)}" for file in files if file.name.startswith(stem)]
        self._logs: list[RunLog] = []
        # Around the prefix "run.2": the logs of "run", and "b." if "run.2.b" has any.
        self._shorter_logs: list[RunLog] = []
        self._longer: set[str] = set()
        for file in files:
            if not (match := re.fullmatch(r"(.*\.)(?!report\.|failed\.)[a-z-]+\.log", file.name)):
                continue
            if stem.startswith(match[1]):
                (self._logs if stem == match[1] else self._shorter_logs).append(read_log(file))
            elif match[1].startswith(stem):
                self._longer.add(match[1].removeprefix(stem))

    def find(self, suffix: str, *, per_trait: bool) -> list[Result]:
        pattern = (r"\.(.+)" if per_trait else "()") + re.escape(suffix)
        results = []
        for match in filter(None, (re.fullmatch(pattern, end) for end in self._ends)):
            path = Path(self._prefix + match[0])
            record = next((record for record in self._logs if record.wrote(path)), None)
            if path.is_file() and (record or self._owns(match[1], path)):
                results.append(Result(self._prefix, match[1], suffix, record))
        return results

    def _owns(self, trait: str, path: Path) -> bool:
        """run.2.BMI.assoc.tsv may be BMI under run.2, or 2.BMI under run. The logs tell which."""
        if trait.startswith(tuple(self._longer)) or any(record.wrote(path) for record in self._shorter_logs):
            return False
        if "." in trait and not self._logs:
            log.warning("%s is left out: without a log, it may belong to a longer prefix.", path)
            return False
        return True

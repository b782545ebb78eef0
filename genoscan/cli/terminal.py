"""What a run shows on standard error: messages, and progress."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import click

from genoscan.runtime.log import duration, log

_BATCH_INTERVAL = 60.0


class LineFormatter(logging.Formatter):
    """One line a record. Control characters in users' names are shown, not obeyed."""

    def format(self, record: logging.LogRecord) -> str:
        text = "".join(char if char.isprintable() else repr(char)[1:-1] for char in record.getMessage())
        return text if record.levelno <= logging.INFO else f"{record.levelname.title()}: {text}"


class StderrHandler(logging.Handler):
    """Looks standard error up for each record, since a progress bar redirects it."""

    def emit(self, record: logging.LogRecord) -> None:
        # A failure is shown once, by `main`. With standard error closed, `print` would write into the results.
        if logging.INFO <= record.levelno < logging.ERROR and sys.stderr:
            with suppress(OSError):
                print(self.format(record), file=sys.stderr, flush=True)


class _OnError(logging.Handler):
    """A failure outside an analysis leaves it suspended, with its bar still drawn where the error will go."""

    def __init__(self, action: Callable[[], None]) -> None:
        super().__init__(logging.ERROR)
        self._action = action

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            self._action()


@contextmanager
def show_progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal; elsewhere a plain line now and then."""
    context = click.get_current_context(silent=True)
    # A streamed table often ends up on the same terminal, where the bar would overwrite its rows.
    is_streaming = context is not None and context.params.get("out") == "-"
    if sys.stderr and sys.stderr.isatty() and not is_streaming:
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(label, total=total)
            log.addHandler(stopper := _OnError(bar.stop))
            try:
                yield lambda amount: bar.advance(task, amount)
            finally:
                log.removeHandler(stopper)
        return
    start = time.monotonic()
    due, done = start + _BATCH_INTERVAL, 0

    def advance(amount: int) -> None:
        nonlocal due, done
        done += amount
        if (now := time.monotonic()) >= due and 0 < done < total:
            left = (now - start) * (total - done) / done
            log.info("%s: %.0f%% done, about %s left.", label, 100 * done / total, duration(left))
            due = now + max(_BATCH_INTERVAL, (now - start) / 4)

    yield advance

"""The `genoscan` command, and how its failures reach the user."""

import errno
import gc
import os
import signal
import sys
from types import FrameType
from typing import NoReturn

import click

from genoscan import __version__
from genoscan.cli.assoc import assoc
from genoscan.cli.call import call
from genoscan.cli.cnv import cnv
from genoscan.cli.comorbid import comorbid
from genoscan.cli.deg import deg
from genoscan.cli.epistasis import epistasis
from genoscan.cli.merge import merge
from genoscan.cli.options import FileListGroup
from genoscan.cli.qc import qc
from genoscan.cli.rarevar import rarevar
from genoscan.cli.report import report
from genoscan.cli.simulate import simulate
from genoscan.errors import InputError

BAD_INPUT, FAILURE = 2, 1


@click.group(
    cls=FileListGroup,
    commands=[assoc, epistasis, rarevar, comorbid, call, cnv, deg, merge, qc, report, simulate],
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="\b\nExample:\n  genoscan qc --bfile testdata/cohort --maf 0.01 --pca 4 --make-bed --out results/clean\n"
    "  genoscan assoc --bfile results/clean --covar results/clean.pca.tsv --out results/demo",
)
@click.version_option(__version__, prog_name="genoscan")
def genoscan() -> None:
    """Fast, exact scans for what single-SNP studies miss.

    Each command has its own --help. Where a command has verbs, one is the default: `genoscan epistasis --bfile X`
    runs `scan`. The examples use the folder testdata/ of genoscan's source.
    """


def main() -> None:
    # Imports make a million objects that live to the end, and looking through them takes a tenth of a short run.
    gc.set_threshold(200_000)
    for number in (signal.SIGTERM, signal.SIGHUP):
        # nohup has asked for hang-ups to be ignored.
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _terminate)
    try:
        genoscan.main(prog_name="genoscan", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(BAD_INPUT)
    except click.UsageError as error:
        _fail(
            f"{error.format_message()} See {error.ctx.command_path if error.ctx else 'genoscan'} --help.",
            BAD_INPUT,
        )
    except click.Abort:
        click.echo("Error: Interrupted.", err=True)
        # The files are tidied by now, and a normal exit would wait for the threads to finish their units.
        os._exit(FAILURE)
    except InputError as error:
        _fail(str(error), BAD_INPUT)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        _fail(f"Cannot open {error.filename}: {error.strerror}.", BAD_INPUT)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = " Free some space where --out and TMPDIR point, or change them." if full else ""
        _fail(f"{error.strerror or error}.{remedy}", FAILURE)
    except MemoryError:
        _fail("Out of memory. Use fewer --threads, or ask for more memory.", FAILURE)
    finally:
        gc.freeze()


def _terminate(number: int, frame: FrameType | None) -> NoReturn:
    """Unwind as for Ctrl-C, so that unfinished files are removed."""
    raise KeyboardInterrupt


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"Error: {message}", err=True)
    # Whatever standard output still holds cannot be complete, and may be what failed.
    if sys.stdout:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)

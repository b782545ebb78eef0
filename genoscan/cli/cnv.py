"""`genoscan cnv`."""

import click

from genoscan.cli.cnv_assoc import associate
from genoscan.cli.cnv_detect import EXAMPLE, detect
from genoscan.cli.options import DefaultVerbGroup


@click.group(cls=DefaultVerbGroup, commands=[detect, associate], epilog=EXAMPLE)
def cnv() -> None:
    """Call copy-number variants, and test them for association."""

"""`genoscan cnv`, and its default verb."""

import click

from genoscan.cli.options import DefaultVerbGroup


@click.group(cls=DefaultVerbGroup)
def cnv() -> None:
    """Call copy-number variants, and test them for association."""

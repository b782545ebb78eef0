"""Stretches of a contig: those that a user asks for, and the pseudo-autosomal ends of X."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from genoscan.data.variants import HUMAN_AUTOSOMES, contig_name
from genoscan.errors import InputError

MAX_POSITION = 1 << 53
_PARS = ("PAR1", "PAR2")


@dataclass(frozen=True)
class Build:
    x_length: int
    par1_end: int
    par2_start: int


BUILDS = {
    "b36": Build(154_913_754, 2_709_520, 154_584_238),
    "b37": Build(155_270_560, 2_699_520, 154_931_044),
    "b38": Build(156_040_895, 2_781_479, 155_701_383),
}


@dataclass(frozen=True)
class Region:
    """Positions count from 1, and both ends are included."""

    contig: str
    start: int = 0
    end: int = MAX_POSITION

    def is_on(self, contig: str, autosomes: int | None) -> bool:
        return len({contig_name(name, autosomes or HUMAN_AUTOSOMES) for name in (contig, self.contig)}) == 1


def parse_regions(text: str) -> list[Region]:
    """CHROM, CHROM:POS, CHROM:START- or CHROM:START-END, with commas between regions or between thousands."""
    regions = []
    for item in re.split(r",(?!\d{3}(?:[,-]|$))", text):
        match = re.fullmatch(r"(\S+):(\d{1,15})(-(\d{1,15})?)?|([^\s:]+)", item.strip().replace(",", ""), re.ASCII)
        if not match or (match[4] and int(match[4]) < int(match[2])):
            raise InputError(f"--region {item[:100]!r} is not a region. Write CHROM:START-END, as in 2:1000-5000.")
        if match[5]:
            regions.append(Region(match[5]))
        else:
            regions.append(Region(match[1], int(match[2]), int(match[4] or (MAX_POSITION if match[3] else match[2]))))
    return regions


def with_pars(regions: Sequence[Region], autosomes: int | None) -> list[Region]:
    """The ends of X are still on X, whatever they are now called."""
    return [*regions, *(replace(one, contig=end) for one in regions if one.is_on("X", autosomes) for end in _PARS)]


def before_split_par(regions: Sequence[Region]) -> list[Region]:
    """Where a file may have the regions' variants, if its pseudo-autosomal ones are still on X."""
    return [*regions, *(replace(one, contig="X") for one in regions if contig_name(one.contig) in _PARS)]


def in_regions(variants: pl.DataFrame, regions: Sequence[Region], autosomes: int | None) -> pl.Series:
    contigs = variants["CHROM"].unique().to_list()
    inside = pl.repeat(False, variants.height, eager=True)
    for region in regions:
        if names := [name for name in contigs if region.is_on(name, autosomes)]:
            inside |= variants["CHROM"].is_in(names) & variants["POS"].is_between(region.start, region.end)
    return inside


def split_par(variants: pl.DataFrame, build: str | None, autosomes: int | None) -> pl.DataFrame:
    """Move the variants at the ends of X to the contigs PAR1 and PAR2, which are diploid in everyone."""
    if build is None:
        return variants
    on_x, position = in_regions(variants, [Region("X", 1)], autosomes), pl.col("POS")
    return variants.with_columns(
        CHROM=pl.when(on_x & (position <= BUILDS[build].par1_end))
        .then(pl.lit("PAR1"))
        .when(on_x & (position >= BUILDS[build].par2_start))
        .then(pl.lit("PAR2"))
        .otherwise("CHROM")
    )

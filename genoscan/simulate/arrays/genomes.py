"""The DNA that goes onto the arrays: genotypes, drawn or given, with CNVs planted in them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.data.cohort import Cohort
from genoscan.data.samples import MALE
from genoscan.data.variants import Contigs, Inheritance
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Integers, Mask
from genoscan.simulate.arrays.design import BLOCK, ArrayDesign, Stream

_SPACING = 5_000
# Each CNV lies inside a slot of markers, so that none overlaps another in one person, or spans two blocks.
_SLOT, _MARGIN = 50, 5
_SHORTEST, _COMMON_LENGTH = 10, 20
_DELETION_FREQUENCY = 0.15
_PAIRS = np.array([list(pair) for pair in ("AG", "CT", "AG", "CT", "AC", "GT", "AT", "CG")])


def make_markers(design: ArrayDesign) -> pl.DataFrame:
    """ID, CHROM, POS, ALLELE_A and ALLELE_B."""
    others = {"X": design.x_variants, "Y": design.y_variants, "MT": design.mt_variants}
    if (autosomal := design.variants - sum(others.values())) < 0:
        raise InputError("--x-variants, --y-variants and --mt-variants are parts of --variants, and cannot exceed it.")
    per_contig = BLOCK * max(1, -(-autosomal // (BLOCK * design.chromosomes)))
    contigs = [*(np.arange(autosomal) // per_contig + 1).astype(str), *np.repeat(list(others), list(others.values()))]
    alleles = _PAIRS[design.chip_random(Stream.ALLELES).integers(len(_PAIRS), size=design.variants)]
    place = pl.int_range(1, pl.len() + 1).over("CHROM")
    return pl.DataFrame({"CHROM": np.array(contigs), "ALLELE_A": alleles[:, 0], "ALLELE_B": alleles[:, 1]}).select(
        pl.format("SNP_A-{}", pl.int_range(1, pl.len() + 1)).alias("ID"),
        "CHROM",
        # X and Y start after their first pseudo-autosomal region.
        pl.when(CHROM="MT").then(place).otherwise(_SPACING * (place + 1000)).alias("POS"),
        "ALLELE_A",
        "ALLELE_B",
    )


def markers_of(cohort: Cohort) -> pl.DataFrame:
    variants = cohort.variants(np.flatnonzero(cohort.variant_mask))
    if (repeated := variants["ID"].is_duplicated()).any():
        raise InputError(
            f"Several variants have the ID {variants['ID'].filter(repeated)[0]!r}, but an array's markers need their "
            "own names. Give them some with plink2 --set-all-var-ids."
        )
    return variants.select("ID", "CHROM", "POS", ALLELE_A="REF", ALLELE_B="ALT")


@dataclass(frozen=True)
class _Cnv:
    """`copies` is (2, carriers): what each of a carrier's haplotypes holds of the markers from `start` to `stop`."""

    start: int
    stop: int
    carriers: Integers
    copies: Array
    kind: str


class Genomes:
    """With a `cohort` the genotypes are its own, and only its missing calls are drawn."""

    def __init__(self, design: ArrayDesign, markers: pl.DataFrame, sex: Array, cases: Mask, cohort: Cohort | None):
        self._design, self._markers, self._male, self._cohort = design, markers, sex == MALE, cohort
        contigs = Contigs.from_runs(markers["CHROM"].rle().struct.unnest())
        self._runs = contigs.run_of(np.arange(markers.height))
        self._inheritance = contigs.inheritance[self._runs]
        self._in_source = np.flatnonzero(cohort.variant_mask) if cohort else np.empty(0, np.int64)
        self._cnvs: dict[int, list[_Cnv]] = {}
        for cnv in self._plant(cases):
            self._cnvs.setdefault(cnv.start // BLOCK, []).append(cnv)

    def cnv_table(self, ids: pl.Series) -> pl.DataFrame:
        rows = [
            (int(person), cnv.start, cnv.stop - 1, int(copies), cnv.kind)
            for cnvs in self._cnvs.values()
            for cnv in cnvs
            for person, copies in zip(cnv.carriers, cnv.copies.sum(axis=0), strict=True)
        ]
        schema = dict.fromkeys(("person", "first", "last", "CN"), pl.Int64) | {"KIND": pl.String}
        found = pl.DataFrame(sorted(rows), schema=schema, orient="row")
        first, last = self._markers[found["first"]], self._markers[found["last"]]
        return found.select(
            IID=ids.gather(found["person"]),
            CHROM=first["CHROM"],
            START=first["POS"],
            END=last["POS"],
            CN="CN",
            N_MARKERS=pl.col("last") - pl.col("first") + 1,
            FIRST_ID=first["ID"],
            LAST_ID=last["ID"],
            KIND="KIND",
        )

    def allele_copies(self, indices: Integers) -> tuple[Array, Array]:
        """A block's copies of A and of B, each (SNPs, people) uint8."""
        start = int(indices[0])
        haplotypes = self._haplotypes(indices)
        copies = np.ones(haplotypes.shape, np.uint8)
        kind = self._inheritance[indices]
        copies[1, kind == Inheritance.X] = ~self._male
        copies[0, kind == Inheritance.Y], copies[1, kind == Inheritance.Y] = self._male, 0
        copies[0, kind == Inheritance.MT], copies[1, kind == Inheritance.MT] = 2, 0
        for cnv in self._cnvs.get(start // BLOCK, []):
            copies[:, cnv.start - start : cnv.stop - start, cnv.carriers] = cnv.copies[:, None]
        b = copies[0] * haplotypes[0] + copies[1] * haplotypes[1]
        return copies[0] + copies[1] - b, b

    def _haplotypes(self, indices: Integers) -> Array:
        """(2, SNPs, people): whether each carries B."""
        design, block = self._design, int(indices[0]) // BLOCK
        draws = design.random(Stream.GENOTYPES, block).random((2, len(indices), len(self._male)), np.float32)
        if self._cohort is None:
            chip = design.chip_random(Stream.FREQUENCIES, block)
            frequency = chip.beta(0.9, 0.9, (len(indices), 1))
            return draws < np.where(chip.random(frequency.shape) < design.monomorphic, frequency.round(), frequency)
        counts = np.rint(self._cohort.read_dosages(self._in_source[indices]))
        missing = np.isnan(counts)
        frequency = np.nansum(counts, axis=1, keepdims=True) / np.maximum(2 * (~missing).sum(axis=1, keepdims=True), 1)
        first = np.where(counts == 1, draws[0] < 0.5, counts == 2)
        return np.where(missing, draws < frequency, [first, counts > first])

    def _plant(self, cases: Mask) -> list[_Cnv]:
        design, people = self._design, len(cases)
        starts = np.arange(0, self._markers.height - _SLOT + 1, _SLOT)
        whole = self._runs[starts] == self._runs[starts + _SLOT - 1]
        slots = starts[whole & (self._inheritance[starts] == Inheritance.AUTOSOMAL)] + _MARGIN
        slots = design.chip_random(Stream.CNV_PLACES).permutation(slots).tolist()
        common, rest = slots[: design.common_cnvs], slots[design.common_cnvs :]
        if len(common) < design.common_cnvs or len(rest) * people < design.rare_cnvs:
            raise InputError(
                f"Each CNV needs {_SLOT} markers on an autosome, and there are too few. "
                "Raise --variants, or lower --common-cnvs and --rare-cnvs."
            )
        random, cnvs = design.random(Stream.CNV_CARRIERS), []
        for number, start in enumerate(common):
            effect = design.cnv_effect if number == 0 and cases.any() else 0.0
            odds = _DELETION_FREQUENCY / (1 - _DELETION_FREQUENCY) * np.exp(effect * cases)
            kept = random.random((2, people)) >= odds / (1 + odds)
            carriers = np.flatnonzero(~kept.all(axis=0))
            kind = "associated" if effect else "common"
            cnvs.append(_Cnv(start, start + _COMMON_LENGTH, carriers, kept[:, carriers], kind))
        for choice in random.choice(len(rest) * people, design.rare_cnvs, replace=False):
            slot, person = divmod(int(choice), people)
            stop = rest[slot] + int(random.integers(_SHORTEST, _SLOT - 2 * _MARGIN + 1))
            copies = random.permutation(random.choice([(0, 1), (2, 1), (0, 0)], p=[0.5, 0.4, 0.1]))
            cnvs.append(_Cnv(rest[slot], stop, np.array([person]), copies[:, None], "rare"))
        return cnvs

"""From a table of probes, as `data.probes` describes it, to SNPs with probes for A and for B."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from genoscan.data.snp_probes import PM_A, PM_B, AffinityModel, SnpProbes
from genoscan.errors import InputError
from genoscan.runtime.arrays import Integers
from genoscan.runtime.log import counted, log_dropped

MAX_PROBES_PER_SNP = 10_000


@dataclass(frozen=True)
class ArrangedProbes:
    """Each probe's row in the table, and its sequence if the table has any. Those may be null."""

    probes: SnpProbes
    rows: Integers
    sequences: pl.Series | None


def arrange_probes(table: pl.DataFrame, *, origin: str) -> ArrangedProbes:
    """SNPs keep their order. A SNP's probes of one kind go by block, or by strand and offset, and then by row."""
    table = table.with_row_index("row").with_columns(first=pl.col("row").min().over("SET"))
    table = table.with_columns(kind=_allele(table, origin) + 2 * pl.col("IS_PM").not_().cast(pl.Int8))
    every = table.filter(pl.col("row") == pl.col("first"))["SET"]
    order = ["BLOCK"] if "BLOCK" in table else [name for name in ("STRAND", "POSITION") if name in table]
    table = table.drop_nulls("kind").sort("first", "kind", *order, "row")
    snp = table["first"].rle_id().to_numpy().astype(np.int64)
    ids = table["SET"].filter(np.diff(snp, prepend=-1) > 0).alias("ID")
    counts = np.bincount(4 * snp + table["kind"].to_numpy(), minlength=4 * len(ids)).reshape(-1, 4)
    if not (is_snp := (counts[:, PM_A] > 0) & (counts[:, PM_B] > 0)).any():
        raise InputError(f"{origin}: no probe set has perfect-match probes for two alleles. Is this a SNP array?")
    if counts.sum(axis=1).max() > MAX_PROBES_PER_SNP:
        raise InputError(f"{origin}: a SNP may have up to {MAX_PROBES_PER_SNP:,} probes. Does each row name its SNP?")
    others = every.filter(~every.is_in(ids.filter(is_snp).implode()))
    log_dropped(len(others), "probe set", "no perfect matches for just two alleles", others)
    table = table.filter(is_snp[snp])
    return ArrangedProbes(
        SnpProbes(ids.filter(is_snp), counts[is_snp].astype(np.uint16)),
        table["row"].to_numpy().astype(np.int64),
        table.get_column("SEQUENCE", default=None),
    )


def _allele(table: pl.DataFrame, origin: str) -> pl.Expr:
    """0 for A and 1 for B; null in a set that is not a SNP."""
    is_snp = pl.col("TYPE") == "genotyping" if "TYPE" in table and (table["TYPE"] == "genotyping").any() else True
    if "BLOCK" in table and not ("ALLELE" in table and (table["ALLELE"] == "B").any()):
        # A CDF's blocks are A and B, perhaps again for the other strand.
        block = pl.col("BLOCK")
        return pl.when(is_snp, block.max().over("first").is_in([1, 3])).then(block % 2).cast(pl.Int8)
    if "ALLELE" not in table:
        raise InputError(f"{origin}: nothing says which allele a probe is for. Add a column allele, of A and B.")
    # Affymetrix's A is the base that comes first in the alphabet.
    allele = pl.col("ALLELE")
    is_snp &= allele.drop_nulls().n_unique().over("first") == 2
    return pl.when(is_snp).then(allele != allele.min().over("first")).cast(pl.Int8)


def match_model(model: AffinityModel, arranged: ArrangedProbes, *, origin: str) -> tuple[AffinityModel, Integers]:
    """The model of the SNPs that are among `arranged` with as many probes of each kind, and their probes' rows."""
    ours, theirs = model.probes, arranged.probes
    pairs = ours.ids.to_frame().with_row_index("ours").join(theirs.ids.to_frame().with_row_index("theirs"), on="ID")
    in_model, in_table = pairs.sort("ours").select("ours", "theirs").to_numpy().astype(np.int64).T
    alike = (ours.counts[in_model] == theirs.counts[in_table]).all(axis=1)
    in_model, in_table = in_model[alike], in_table[alike]
    if 2 * len(in_model) < min(len(ours.ids), len(theirs.ids)):
        raise InputError(
            f"{origin}: only {len(in_model):,} of its {counted(len(theirs.ids), 'SNP')} are in the model with the "
            "same probes. Give a model that was trained on this chip, with or without mismatch probes as here."
        )
    others = theirs.ids.filter(~np.isin(np.arange(len(theirs.ids)), in_table))
    log_dropped(len(others), "SNP", "not in the model with the same probes", others)
    probes, places = ours.take(in_model)
    model = replace(
        model, probes=probes, affinities=model.affinities[places], covariance=model.covariance[in_model], cells=None
    )
    return model, arranged.rows[theirs.take(in_table)[1]]

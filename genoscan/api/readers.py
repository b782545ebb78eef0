"""The command line's readers, for paths given as text."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from genoscan.data.call_model import CallModel
from genoscan.data.cohort import Cohort
from genoscan.data.expression import ExpressionMatrix
from genoscan.data.genes import Genes
from genoscan.data.intensities import IntensitySource, describe_markers
from genoscan.data.probes import ProbeTable
from genoscan.data.samples import Samples
from genoscan.data.signals import SignalSource
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variant_sets import VariantSet
from genoscan.errors import InputError
from genoscan.io import call_model, genes
from genoscan.io.allele_signals import SummaryFiles
from genoscan.io.bed import BedFile
from genoscan.io.cel import cel_paths
from genoscan.io.columns import Coding, parse_covariate, parse_trait
from genoscan.io.expression import read_matrix
from genoscan.io.expression_arrays import read_arrays
from genoscan.io.expression_scale import as_expression
from genoscan.io.folders import expand_folders
from genoscan.io.markers import locate_markers, read_markers
from genoscan.io.sample_details import update_sex
from genoscan.io.sample_tables import SampleTable
from genoscan.io.signals import SignalFiles
from genoscan.io.variant_sets import read_set_list
from genoscan.io.vcf import VcfFile
from genoscan.methods.set_members import SetBuilder
from genoscan.runtime.executor import Runtime

File: TypeAlias = str | PathLike[str]


def read_bfile(prefix: File) -> Cohort:
    """A PLINK fileset. Its genotypes stay on disk until an analysis asks for them."""
    return Cohort(BedFile(Path(prefix)))


def read_vcf(path: File, *, dosages: bool = False, sexes: File | None = None) -> Cohort:
    """A VCF or BCF. `sexes` is a table of sample IDs and SEX, which X needs."""

    def describe(samples: Samples) -> Samples:
        return update_sex(samples, Path(sexes)) if sexes else samples

    return Cohort(VcfFile(Path(path), dosages=dosages, describe=describe))


def read_trait(path: File, samples: Cohort | Samples, name: str, *, coding: Coding | None = None) -> Trait:
    """A table's column, matched to the samples by ID."""
    return parse_trait(_table(path, samples, "PHENO").columns([name])[0], coding or Coding())


def read_covariates(
    path: File, samples: Cohort | Samples, *names: str, coding: Coding | None = None
) -> list[Covariate]:
    """The named columns of a table, or else all, matched to the samples by ID."""
    return [parse_covariate(column, coding or Coding()) for column in _table(path, samples, "COVAR").columns(names)]


def _table(path: File, samples: Cohort | Samples, stem: str) -> SampleTable:
    return SampleTable(Path(path), samples.samples if isinstance(samples, Cohort) else samples, stem)


def read_genes(path: File) -> Genes:
    """A PLINK range list, BED, refFlat or GTF."""
    return genes.read_genes(Path(path))


def read_sets(path: File, cohort: Cohort) -> list[VariantSet]:
    """A SKAT SetID file, or a REGENIE set list."""
    return SetBuilder(cohort).listed(read_set_list(Path(path)))


def read_summary(*paths: File, markers: File | None = None) -> IntensitySource:
    """A and B signals: APT summaries or Final Reports, or a folder of them. `markers` gives places and alleles."""
    known = read_markers(Path(markers)) if markers else None
    source = SummaryFiles(expand_folders(_paths(paths)), markers=known)
    if markers and known is not None:
        located = locate_markers(source.markers["ID"], known, Path(markers))
        source.markers = describe_markers(source.markers, located)
    return source


def read_call_model(path: File) -> CallModel:
    """The .model.npz that `call train` wrote."""
    return call_model.read_model(Path(path))


def read_signals(*paths: File) -> SignalSource:
    """Log R ratios and B allele frequencies, with their positions, in the layouts that `cnv detect` takes."""
    return SignalFiles(_paths(paths))


def read_expression(path: File, *, log2: bool = False) -> ExpressionMatrix:
    """A matrix with a row per gene. Its logarithm is taken with `log2`, or if it is clearly not logged."""
    return as_expression(read_matrix(Path(path), Runtime()), is_linear=log2)


def read_cel(*paths: File, probe_seqs: File | None = None, cdf: File | None = None) -> ProbeTable:
    """Expression arrays, or a folder of them, laid out by the chip's probe_tab file, its CDF, or both."""
    if not (probe_seqs or cdf):
        raise InputError("CEL files do not say what each cell measures. Add the chip's probe_seqs or cdf.")
    layout, sequences = (Path(path) if path else None for path in (cdf, probe_seqs))
    return read_arrays(cel_paths(_paths(paths)), layout, sequences, Runtime())


def _paths(paths: Sequence[File]) -> list[Path]:
    if not paths:
        raise InputError("Give at least one file or folder.")
    return [Path(path) for path in paths]

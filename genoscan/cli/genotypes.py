"""Opens the genotypes that the shared options name, as one cohort."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.cli.options import Options, as_several
from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import GenotypeSource
from genoscan.data.joined import JoinedSource
from genoscan.data.regions import BUILDS, Region, in_regions, parse_regions, with_pars
from genoscan.data.samples import UNKNOWN_SEX, Samples
from genoscan.data.variants import HUMAN_AUTOSOMES, Inheritance, highest_beyond_human
from genoscan.errors import InputError
from genoscan.io.bed import BedFile, fileset_paths
from genoscan.io.columns import TextColumn
from genoscan.io.other_formats import bgen_error, pgen_error
from genoscan.io.plink_text import read_fam
from genoscan.io.sample_details import cells_at, rows_in_fam, update_sex, with_pedigree
from genoscan.methods.filters import drop_variants
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log

_NO_TRAIT = ["-9", "NA", "nan"]


def open_genotypes(options: Options, runtime: Runtime) -> tuple[Cohort, TextColumn]:
    """The cohort, and the .fam's trait for each of its samples."""
    if options["pfile"]:
        raise pgen_error(options["pfile"])
    if options["bgen"]:
        raise bgen_error(options["bgen"])
    if bool(options["bfile"]) == bool(options["vcf"]):
        raise InputError("Give the genotypes with either --bfile PREFIX or --vcf FILE.")
    regions = [region for text in options["region"] for region in parse_regions(text)]
    cohort, trait = _open_vcfs(options, regions, runtime) if options["vcf"] else _open_filesets(options, regions)
    if not options["chr_set"] and cohort.source.contigs.autosomes != HUMAN_AUTOSOMES:
        log.warning("Chromosome numbers go past 26, so all are taken as autosomes. Use --chr-set if one is X.")
    return cohort, trait


def _join(parts: Sequence[tuple[Path, GenotypeSource]], autosomes: int | None) -> GenotypeSource:
    named = {str(path): part for path, part in parts}
    source = parts[0][1] if len(parts) == 1 else JoinedSource(named, autosomes)
    for name, part in (named | ({"In all": source} if len(parts) > 1 else {})).items():
        log.info(
            "%s: %s and %s.", name, counted(len(part.samples), "sample"), counted(part.contigs.variant_count, "variant")
        )
    return source


def _open_filesets(options: Options, regions: list[Region]) -> tuple[Cohort, TextColumn]:
    for name in ("dosage", "var_filter", "fam"):
        if options[name]:
            raise InputError(f"--{name.replace('_', '-')} goes with --vcf, not --bfile.")
    # A shell's wildcard may give all three files of a fileset.
    prefixes = {fileset_paths(prefix)[0].resolve(): prefix for prefix in as_several(options["bfile"])}.values()
    build = options["split_par"] if options["split_par"] in BUILDS else None
    files = [BedFile(prefix, autosomes=options["chr_set"], build=build) for prefix in prefixes]
    source = _join([(file.path, file) for file in files], options["chr_set"])
    trait = _joined_trait(files, source) if isinstance(source, JoinedSource) else files[0].fam_trait
    if options["update_sex"]:
        owner = source if isinstance(source, JoinedSource) else files[0]
        owner.samples = update_sex(source.samples, options["update_sex"])
    cohort = Cohort(source)
    if any(len(file.bim.ignored) for file in files):
        ignored = [np.isin(np.arange(file.contigs.variant_count), file.bim.ignored) for file in files]
        cohort = drop_variants(cohort, np.concatenate(ignored), "negative position")
    if regions:
        # Where every number is an autosome, 23 must not bring X with it.
        autosomes = source.contigs.autosomes or highest_beyond_human(source.contigs.names.unique())
        regions = with_pars(regions, autosomes)
        inside = np.zeros(source.contigs.variant_count, bool)
        for block in cohort.blocks():
            inside[block.indices] = in_regions(cohort.variants(block.indices), regions, autosomes).to_numpy()
        cohort = drop_variants(cohort, ~inside, "outside --region", listed=False)
    return cohort, trait


def _joined_trait(files: list[BedFile], source: JoinedSource) -> TextColumn:
    trait = cells_at(files[0].fam_trait, source.places[0])
    for file, places in zip(files[1:], source.places[1:], strict=True):
        other = cells_at(file.fam_trait, places)
        unknown = trait.cells.is_in(_NO_TRAIT).fill_null(True)
        if (
            differs := (~unknown & ~other.cells.is_in(_NO_TRAIT) & (trait.cells != other.cells)).fill_null(False)
        ).any():
            raise other.error(differs.to_numpy(), ", but an earlier .fam gives this sample another. Make them agree.")
        cells = other.cells.zip_with(unknown & other.cells.is_not_null(), trait.cells)
        trait = replace(trait, cells=cells, lines=trait.lines.fill_null(other.lines))
    return trait


def _open_vcfs(options: Options, regions: list[Region], runtime: Runtime) -> tuple[Cohort, TextColumn]:
    from genoscan.io.spool import Spool
    from genoscan.io.tabix import INDEX_SUFFIXES
    from genoscan.io.vcf import VcfFile

    fam = read_fam(options["fam"]) if options["fam"] else None
    described: list[Samples] = []

    def describe(samples: Samples) -> Samples:
        if not (described and described[-1].table["IID"].equals(samples.table["IID"])):
            samples = with_pedigree(samples, fam[0], options["fam"]) if fam else samples
            described.append(update_sex(samples, options["update_sex"]) if options["update_sex"] else samples)
        return described[-1]

    # A shell's wildcard may give the indexes too.
    paths = {
        path.resolve(): path for path in map(Path, as_several(options["vcf"])) if path.suffix not in INDEX_SUFFIXES
    }
    reading = {"dosages": bool(options["dosage"]), "build": options["split_par"], "autosomes": options["chr_set"]}
    spool = Spool()
    opened = [
        VcfFile(path, regions=regions, describe=describe, runtime=runtime, spool=spool, **reading)
        for path in paths.values()
    ]
    if not (files := [file for file in opened if file.contigs.variant_count]):
        where = f" in --region {', '.join(options['region'])}" if regions else ""
        raise InputError(f"{', '.join(map(str, list(paths.values())[:3])) or '--vcf'}: there are no variants{where}.")
    for file in opened:
        if file not in files and not regions:
            log.warning("%s has no variants.", file.path)
    source = _join([(file.path, file) for file in files], max(file.autosomes or 0 for file in files) or None)
    if source.contigs.autosomes != HUMAN_AUTOSOMES and any(
        not file.autosomes
        and file.assumed_haploid
        and file.contigs.written["value"].str.contains("^(?i:chr)?2[346]$").any()
        for file in files
    ):
        raise InputError(
            "Half-calls, and dosages with no call, cannot be read without knowing whether 23 is X. Give --chr-set."
        )
    cohort = Cohort(source)
    _report_x(cohort, {file.build for file in files if file.build}, options)
    failed = np.concatenate([file.failed for file in files])
    if options["var_filter"]:
        cohort = drop_variants(cohort, failed, "failed FILTER")
        log.info("Only records whose FILTER is PASS or a dot are used.")
    else:
        log.info(
            "All records are used, whatever their FILTER: %s failed it. See --var-filter.",
            counted(int(failed.sum()), "variant"),
        )
    if fam:
        return cohort, cells_at(fam[1], rows_in_fam(source.samples, fam[0], options["fam"]))
    nothing = pl.repeat(None, len(source.samples), dtype=pl.String, eager=True)
    return cohort, TextColumn(files[0].path, nothing.alias("PHENO1"), nothing.cast(pl.UInt32))


def _report_x(cohort: Cohort, builds: set[str], options: Options) -> None:
    """A VCF says nothing of sex, and keeps the pseudo-autosomal regions on X."""
    contigs = cohort.source.contigs
    if builds and contigs.names.is_in(["PAR1", "PAR2"]).any():
        log.info("Variants in the pseudo-autosomal regions of %s are on PAR1 and PAR2.", ", ".join(sorted(builds)))
    if not (contigs.inheritance == Inheritance.X).any():
        return
    if (cohort.samples.sex == UNKNOWN_SEX).all():
        log.warning("There are variants on X, but no sample's sex is known. Give --update-sex or --fam.")
    if not builds and not options["split_par"]:
        log.warning("All of X is taken as haploid in males. Give --split-par if it has pseudo-autosomal variants.")

"""The tree's predictors, in groups of one kind that are read and scanned together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from genoscan.analyses.rarevar.carriers import CarrierReader, Sparse
from genoscan.analyses.rarevar.tree.ladders import Ladders
from genoscan.analyses.rarevar.tree.settings import TreeSettings
from genoscan.data.cohort import Cohort, VariantBlock
from genoscan.data.traits import Covariate
from genoscan.data.variant_sets import VariantSet
from genoscan.errors import InputError
from genoscan.methods.filters import exceeds
from genoscan.methods.variant_names import FULL_NAME
from genoscan.runtime.arrays import Floats, Integers, Mask
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log, log_dropped

_BINS = 50
# Each group draws the null traits again, which costs little beside this many carriers for each sample.
_CARRIERS_PER_SAMPLE, _FEWEST_CARRIERS = 32, 200_000
# Ranking a variant takes about as long as adding up this many carriers.
_ROW_COST = 16


@dataclass(frozen=True)
class Sets:
    """The sets hold only their rare variants. If `ordered`, those come in an outside order."""

    sets: Sequence[VariantSet]
    ordered: bool
    signs: tuple[int, ...]
    carriers: int = 0

    @property
    def size(self) -> int:
        return len(self.sets)

    def only(self, place: int) -> "Sets":
        return replace(self, sets=[self.sets[place]])

    def load(self, read: CarrierReader) -> Ladders:
        variants = np.concatenate([one.variants for one in self.sets])
        distinct, places = np.unique(variants, return_inverse=True)
        carried = read(distinct).carried
        rows = carried.where(carried.values > 0.5).take(places)
        bounds = np.cumsum([0, *(len(one.variants) for one in self.sets)])
        return Ladders(rows, bounds, variants, ranked=not self.ordered, mirrored=not self.ordered)


@dataclass(frozen=True)
class CommonVariants:
    variants: Integers
    carriers: int = 0

    @property
    def size(self) -> int:
        return len(self.variants)

    def only(self, place: int) -> "CommonVariants":
        return CommonVariants(self.variants[place : place + 1])

    def load(self, read: CarrierReader) -> Ladders:
        carried = read(self.variants).carried
        two, one = carried.values > 1.5, (carried.values > 0.5) & (carried.values <= 1.5)
        rows = Sparse.stacked([carried.where(two), carried.where(one)])
        in_pairs = np.arange(2 * self.size).reshape(2, -1).T.ravel()
        return Ladders(rows.take(in_pairs), 2 * np.arange(self.size + 1), np.tile([2, 1], self.size))


@dataclass(frozen=True)
class Covariates:
    """Either all categorical or all numeric, over the samples analysed."""

    covariates: Sequence[Covariate]

    @property
    def size(self) -> int:
        return len(self.covariates)

    @property
    def carriers(self) -> int:
        return self.size * len(self.covariates[0].values)

    @property
    def categorical(self) -> bool:
        return self.covariates[0].levels is not None

    def only(self, place: int) -> "Covariates":
        return Covariates([self.covariates[place]])

    def load(self, read: CarrierReader) -> Ladders:
        parts, labels = [], []
        for covariate in self.covariates:
            values = covariate.values
            if len(lowest := np.unique(values)) > _BINS and not self.categorical:
                lowest = np.unique(np.sort(values)[np.arange(_BINS) * len(values) // _BINS])
                # A mostly constant covariate must still have a cut just above its lowest value.
                lowest = np.union1d(lowest, values[values > lowest[0]].min())
            row = len(lowest) - np.searchsorted(lowest, values, side="right")
            parts.append(Sparse.of(np.bincount(row), np.argsort(row, kind="stable").astype(np.int32), values))
            labels.append(lowest[::-1])
        bounds = np.cumsum([0, *map(len, labels)])
        return Ladders(Sparse.stacked(parts), bounds, np.concatenate(labels), self.categorical, self.categorical)


Group = Sets | CommonVariants | Covariates


def signs_of(group: Group) -> tuple[int, ...]:
    """The directions that count as separate predictors. 0 is either direction."""
    if isinstance(group, Sets):
        return group.signs
    return (1,) if isinstance(group, Covariates) and group.categorical else (0,)


def covariate_groups(covariates: Sequence[Covariate], used: Mask, adjust_only: Sequence[str]) -> list[Group]:
    unwanted = {name.casefold() for name in adjust_only}
    if unknown := unwanted - {one.name.casefold() for one in covariates}:
        raise InputError(f"--adjust-only names {', '.join(sorted(unknown))}, which is not among the covariates.")
    wanted = [one.select(used) for one in covariates if one.name.casefold() not in unwanted]
    kinds = [[one for one in wanted if (one.levels is None) == numeric] for numeric in (True, False)]
    return [Covariates(kind) for kind in kinds if kind]


def variant_groups(
    cohort: Cohort, used: Mask, sets: Sequence[VariantSet], settings: TreeSettings, runtime: Runtime
) -> list[Group]:
    wanted = np.full(len(cohort.variant_mask), settings.common == "all")
    for one in sets:
        wanted[one.variants] = True
    cohort, people = cohort.with_variants(wanted), int(used.sum())
    frequency = np.zeros(len(wanted))
    counts = list(cohort.map_blocks(_Frequencies(CarrierReader(cohort, used)), runtime, "Counting alleles"))
    frequency[cohort.variant_mask] = np.concatenate([np.empty(0), *counts])
    is_common = exceeds(frequency, settings.max_maf)
    is_rare = (frequency > 0) & ~is_common
    rare = [replace(one, variants=one.variants[is_rare[one.variants]], weights=None) for one in sets]
    if not any(len(one.variants) for one in rare):
        raise InputError(f"No set has a variant with 0 < MAF <= {settings.max_maf:g}. Raise --max-maf.")
    if settings.order is not None:
        rare = _in_order(cohort.with_variants(is_rare), rare, settings.order)
    empty = [one.name for one in rare if not len(one.variants)]
    log_dropped(len(empty), "set", "no rare variant for the tree", empty)
    rare = [one for one in rare if len(one.variants)]
    common = np.flatnonzero(is_common & (settings.common != "none"))
    log.info("Predictors: %s and %s.", counted(len(rare), "set"), counted(len(common), "common variant"))
    cost, limit = 2 * people * frequency + _ROW_COST, max(_CARRIERS_PER_SAMPLE * people, _FEWEST_CARRIERS)
    of_sets = np.array([cost[one.variants].sum() for one in rare])
    ordered = settings.order is not None
    return [
        *(Sets(rare[run], ordered, settings.signs, total) for run, total in _runs(of_sets, limit)),
        *(CommonVariants(common[run], total) for run, total in _runs(cost[common], limit + 4 * _FEWEST_CARRIERS)),
    ]


@dataclass(frozen=True)
class _Frequencies:
    read: CarrierReader

    def __call__(self, block: VariantBlock) -> Floats:
        return self.read(block.indices, max_maf=0).frequency


def _runs(costs: Floats, limit: int) -> Iterator[tuple[slice, int]]:
    """Neighbours that together cost about the `limit`."""
    starts = np.unique((np.cumsum(costs) - costs) // limit, return_index=True)[1].tolist()
    for start, stop in zip(starts, [*starts[1:], len(costs)], strict=False):
        yield slice(start, stop), int(costs[start:stop].sum())


def _in_order(rare: Cohort, sets: list[VariantSet], order: Sequence[str]) -> list[VariantSet]:
    """Keeps the variants that the order names, at their first mention."""
    absent = len(order)
    places = {name: place for place, name in reversed(list(enumerate(order)))}
    rank, example = np.full(len(rare.variant_mask), absent), ""
    for block in rare.blocks():
        names = rare.variants(block.indices).select("ID", FULL_NAME.alias("FULL")).rows()
        rank[block.indices] = [
            places.get(full, absent if own == "." else places.get(own, absent)) for own, full in names
        ]
        example = example or ", ".join(full if own == "." else own for own, full in names[:3])
    listed = [one.variants[rank[one.variants] < absent] for one in sets]
    if not any(map(len, listed)):
        raise InputError(
            f"--order names none of the sets' rare variants. It has {', '.join(order[:3]) or 'no IDs'}, "
            f"and they are called {example}. Use the same IDs."
        )
    found = int((rank < absent).sum())
    log.info("The order has %s, and ranks %s.", counted(len(places), "name"), counted(found, "rare variant"))
    log_dropped(rare.variant_count - found, "rare variant", "not in --order")
    return [
        replace(one, variants=own[np.argsort(rank[own], kind="stable")]) for one, own in zip(sets, listed, strict=True)
    ]

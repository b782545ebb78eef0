"""A genotype calling model: an .npz of plain arrays, with no pickle in it."""

import zlib
from dataclasses import fields
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import BadZipFile

import numpy as np
import polars as pl

from genoscan.data.call_model import CallModel, ClusterPrior
from genoscan.errors import InputError
from genoscan.kernels.clusters import CALLING_SIZE

_FORMAT, _VERSION = "genoscan call model", 1
_MARKERS = {"ID": pl.String, "CHROM": pl.String, "POS": pl.Int64, "ALLELE_A": pl.String, "ALLELE_B": pl.String}
_SHAPES = {"centres": (6,), "covariance": (6, 6), "variances": (4,), "freedom": (4,), "slopes": (3,)}
_PRIOR, _AFFINITY = "prior_", "affinity_"


def write_model(file: BinaryIO, model: CallModel) -> None:
    markers = model.markers.select(*_MARKERS).write_csv().encode()
    arrays: dict[str, Any] = {
        "format": _FORMAT,
        "version": _VERSION,
        "markers": np.frombuffer(markers, np.uint8),
        "clusters": model.clusters,
        "references": model.references,
        "standardised": model.standardised,
    }
    arrays |= {_PRIOR + field.name: getattr(model.prior, field.name) for field in fields(ClusterPrior)}
    arrays |= {_AFFINITY + name: array for name, array in model.affinity.items()}
    np.savez(file, **arrays)


def read_model(path: Path) -> CallModel:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
            if str(stored["format"]) != _FORMAT:
                raise ValueError
            if (version := int(stored["version"])) == _VERSION:
                return _unpack(stored)
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError, zlib.error, pl.exceptions.PolarsError):
        raise InputError(f"{path} is not a model from genoscan call train, or it is damaged. Train it again.") from None
    raise InputError(f"{path} is in version {version} of the model format, and this reads {_VERSION}. Train it again.")


def _unpack(stored: Any) -> CallModel:
    markers, clusters = pl.read_csv(stored["markers"].tobytes(), schema=_MARKERS), stored["clusters"]
    arrays = {name: stored[_PRIOR + name].astype(np.float64).reshape(shape) for name, shape in _SHAPES.items()}
    numbers: dict[str, Any] = {name: float(stored[_PRIOR + name]) for name in ("inbreeding", "haploid_drop")}
    references = stored["references"].astype(np.float32, copy=False).reshape(markers.height, 3)
    is_whole = clusters.shape == (markers.height, 2, CALLING_SIZE) and markers["ID"].n_unique() == markers.height > 0
    if not (is_whole and all(np.isfinite(values).all() for values in (clusters, references, *arrays.values()))):
        raise ValueError
    return CallModel(
        markers=markers,
        prior=ClusterPrior(**arrays, **numbers),
        clusters=clusters.astype(np.float32, copy=False),
        references=references,
        standardised=bool(stored["standardised"]),
        affinity={name.removeprefix(_AFFINITY): stored[name] for name in stored if name.startswith(_AFFINITY)},
    )

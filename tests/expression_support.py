"""Small expression studies, in memory and on disk."""

import numpy as np
import polars as pl

from genoscan.analyses.deg import Moderation, Question, differential_expression
from genoscan.data.expression import ExpressionMatrix
from genoscan.data.traits import Covariate


def random_expression(random, genes, samples, *, prior_freedom=4.0, missing=0.0):
    """Variances fall with the mean, and a tenth of the genes are raised in every other sample."""
    means = random.uniform(4, 12, (genes, 1))
    variances = 0.8 / means * prior_freedom / random.chisquare(prior_freedom, (genes, 1))
    values = means + np.sqrt(variances) * random.normal(size=(genes, samples))
    values[::10, 1::2] += random.normal(size=(len(values[::10]), 1))
    values[random.random(values.shape) < missing] = np.nan
    return values


def as_matrix(values, variances=None):
    ids = pl.Series([f"g{n}" for n in range(len(values))])
    samples = tuple(f"s{n}" for n in range(values.shape[1]))
    return ExpressionMatrix(ids=ids, samples=samples, values=values, variances=variances)


def labelled(name, labels):
    levels, codes = np.unique(list(labels), return_inverse=True)
    return Covariate(name, codes, tuple(map(str, levels)))


def b_minus_a(values, groups, *, variances=None, covariates=(), runtime=None, **moderation):
    question = Question(variable=labelled("group", groups), weights={"B": 1, "A": -1})
    return differential_expression(
        as_matrix(values, variances),
        question,
        covariates=covariates,
        moderation=Moderation(**moderation),
        runtime=runtime,
    )


def save_matrix(path, values):
    matrix = as_matrix(values)
    table = pl.DataFrame(values, schema=matrix.samples, orient="row").fill_nan(None)
    table.insert_column(0, matrix.ids.alias("ID")).write_csv(path, separator="\t", null_value="NA")
    return path


def save_sheet(path, **columns):
    count = len(next(iter(columns.values())))
    table = pl.DataFrame({"sample": [f"s{n}" for n in range(count)]} | {k: list(v) for k, v in columns.items()})
    table.write_csv(path, separator="\t")
    return path

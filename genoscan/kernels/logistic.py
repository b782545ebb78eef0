"""Newton's method for many logistic or Firth fits that each add a few terms to one base model."""

import math
from typing import NamedTuple

import numpy as np

from genoscan.kernels.cholesky import factorise, solve, solve_lower, step_fraction
from genoscan.kernels.jit import helper, kernel
from genoscan.kernels.logistic_pass import CHUNK, SPARE, Model, combine_terms, evaluate
from genoscan.kernels.simd import filled, lane_count, lane_sum, load, load_as, store, where
from genoscan.kernels.vector_math import maximum
from genoscan.runtime.arrays import Array, Floats

# How a fit ended. AT_LIMIT: the likelihood has stopped rising, but some coefficient is on its way to infinity.
CONVERGED, AT_LIMIT, COLLINEAR, UNFINISHED = range(4)
# What is wanted of a fit. Each includes those before it, and the ratio takes a refit of the null model.
ESTIMATES, GAIN, RATIO = range(3)
# The first steps keep the base's information about the covariates, which costs most and changes least.
_MAX_CHEAP_STEPS = 6
# After a step this small the weights have settled, and the tested terms are made orthogonal to the others.
_SETTLED = 1e-3
# A variance does not depend on the covariates' information while they explain less than this of its term.
_ORTHOGONAL = 3e-7


class Solver(NamedTuple):
    base_residual: Floats
    base_score: Floats  # the tested terms' entries change with each fit
    base_information: Floats
    reach: Floats  # each term's largest absolute value
    estimate: Floats
    step: Floats
    factor: Floats
    projection: Floats  # (tested, fixed): how much of each fixed term has been taken out of a tested one
    fixed_terms: int  # covariates and the intercept
    nested_terms: int  # those of the model that a likelihood ratio compares with
    max_steps: int
    tolerance: float  # on the change in the linear predictor
    min_pivot: float


class Fits(NamedTuple):
    status: Array
    estimates: Floats  # (fits, terms), as changes from the base
    covariance: Floats  # (fits, tested, tested)
    inflation: Floats  # the largest variance inflation factor of a tested term
    gain: Floats  # twice the log-likelihood over the base's, which is comparable between fits to the same samples
    ratio: Floats  # twice the log-likelihood ratio, penalised for Firth fits


@helper
def _load_terms(model: Model, solver: Solver, columns: Array) -> None:
    """Put one fit's tested terms into the design, centred. NaN in the first one marks an absent sample."""
    design, samples = model.design, model.design.shape[1]
    zero = filled(load(design, 0), 0.0)
    wide = filled(load(solver.base_residual, 0), 0.0)
    for term in range(columns.shape[0]):
        count = total = reach = zero
        for at in range(0, samples, lane_count(zero)):
            first = load_as(columns, at, zero)
            present = where(first == first, 1.0, zero)
            store(model.present, at, present)
            count += present
            total += where(first == first, load_as(columns, term * samples + at, zero), 0.0)
        # A centre with few bits leaves whole-number genotypes exact.
        centre = np.rint(256.0 * lane_sum(total) / max(lane_sum(count), 1.0)) / 256.0
        row = solver.fixed_terms + term
        for at in range(0, samples, lane_count(zero)):
            value = where(load(model.present, at) > 0.0, load_as(columns, term * samples + at, zero) - centre, 0.0)
            store(design, row * samples + at, value)
            reach = maximum(reach, value * value)
        score = wide
        for at in range(0, samples, lane_count(wide)):
            score += load_as(design, row * samples + at, wide) * load(solver.base_residual, at)
        solver.base_score[row] = lane_sum(score)
        store(model.chunk, 0, reach)
        solver.reach[row] = 0.0
        for lane in range(lane_count(zero)):
            solver.reach[row] = max(solver.reach[row], math.sqrt(model.chunk[0, lane]))


@helper
def _information(model: Model, solver: Solver, cheap: bool, firth: bool, likelihood: bool) -> float:
    intercept = solver.fixed_terms - 1
    lost = evaluate(model, intercept if cheap else 0, firth, likelihood)
    if cheap:
        share = model.sums[intercept, intercept] / solver.base_information[intercept, intercept]
        for row in range(intercept):
            for column in range(row + 1):
                model.sums[row, column] = share * solver.base_information[row, column]
    factorise(model.sums, model.terms, solver.min_pivot, solver.factor)
    return lost


@helper
def _firth_penalty(model: Model, solver: Solver) -> float:
    """Prepare the leverages from the current factor, and return half the log-determinant."""
    penalty = 0.0
    for column in range(model.terms):
        for row in range(model.terms):
            solver.step[row] = row == column
        solve_lower(solver.factor, model.terms, solver.step)
        for row in range(model.terms):
            model.hat_factor[row, column] = solver.step[row]
        if solver.factor[column, column] > 0.0:
            penalty -= math.log(solver.factor[column, column])
    return penalty


@helper
def _largest_change(model: Model, solver: Solver, firth: bool) -> float:
    """How far the step moves a linear predictor. Without a penalty, moves that lower a weight are harmless."""
    bound = 0.0
    for term in range(model.terms):
        bound += abs(solver.step[term]) * solver.reach[term]
        model.coefficients[term] = solver.step[term]
    if step_fraction(bound) == 1.0:
        return bound
    largest = 0.0
    for start in range(0, len(model.risk), CHUNK):
        length = min(CHUNK, len(model.risk) - start)
        combine_terms(model, model.coefficients, model.terms, start, length)
        for offset in range(length):
            change = model.chunk[SPARE, offset]
            if abs(change) > largest and model.present[start + offset] > 0.0:
                harmless = not firth and change * (model.risk[start + offset] - 0.5) > 0.0
                largest = largest if harmless else abs(change)
    return largest


@helper
def _orthogonalise(model: Model, solver: Solver) -> None:
    """Take the fixed terms out of the tested ones, which changes neither their estimates nor their variances."""
    fixed, samples = solver.fixed_terms, len(model.risk)
    for row in range(fixed, model.terms):
        projection = solver.projection[row - fixed]
        for term in range(fixed):
            projection[term] = model.sums[row, term]
        solve(solver.factor, fixed, projection)
        for term in range(fixed):
            model.coefficients[term] = projection[term]
            projection[term] = model.coefficients[term]
            solver.estimate[term] += projection[term] * solver.estimate[row]
            solver.base_score[row] -= projection[term] * solver.base_score[term]
        for start in range(0, samples, CHUNK):
            length = min(CHUNK, samples - start)
            combine_terms(model, model.coefficients, fixed, start, length)
            for offset in range(0, length, lane_count(load(model.design, 0))):
                at = row * samples + start + offset
                store(model.design, at, load(model.design, at) - load(model.chunk, SPARE * CHUNK + offset))


@helper
def _share_explained(model: Model, solver: Solver) -> float:
    """The largest share of a tested term that the fixed ones explain; 1 if any term was skipped."""
    largest = 0.0
    for row in range(model.terms):
        if solver.factor[row, row] == 0.0:
            return 1.0
        explained = 0.0
        for term in range(solver.fixed_terms if row >= solver.fixed_terms else 0):
            explained += solver.factor[row, term] ** 2
        largest = max(largest, explained / model.sums[row, row])
    return largest


@helper
def _maximise(model: Model, solver: Solver, free: int, firth: bool, warm: bool, likelihood: bool) -> tuple[int, float]:
    """Fit the first `free` terms from `solver.estimate`. Return the status, and the gain over the base."""
    step, estimate = solver.step, solver.estimate
    cheap, first_full, projected, gain = not warm, True, False, 0.0
    for iteration in range(solver.max_steps):
        gain = 0.0
        for term in range(model.terms):
            model.coefficients[term] = estimate[term]
            estimate[term] = model.coefficients[term]
            gain += estimate[term] * solver.base_score[term]
        gain -= _information(model, solver, cheap, False, likelihood)
        if firth:
            gain += _firth_penalty(model, solver)
            _information(model, solver, cheap, True, False)
        for term in range(model.terms):
            step[term] = solver.base_score[term] - model.sums[model.terms, term] if term < free else 0.0
        decrement = solve(solver.factor, free, step)
        fraction = step_fraction(_largest_change(model, solver, firth))
        change = 0.0
        for term in range(free):
            estimate[term] += fraction * step[term]
            change += abs(step[term]) * (1.0 if term < solver.fixed_terms else solver.reach[term])
        if free < model.terms and decrement < 1e-7 and not (firth and cheap):
            # Of a nested model only the likelihood is wanted. Firth's penalty needs the whole information.
            return CONVERGED, gain + decrement / 2
        if cheap:
            cheap = iteration + 1 < _MAX_CHEAP_STEPS
            if change < _SETTLED and (firth or free == model.terms):
                explained = 1.0 if firth else _share_explained(model, solver)
                if explained < _ORTHOGONAL and change < solver.tolerance:
                    return CONVERGED, gain
                cheap &= explained < (_ORTHOGONAL if projected else 0.9)
                if cheap and not projected:
                    _orthogonalise(model, solver)
                    projected = True
            continue
        for term in range(solver.fixed_terms, free):
            if solver.factor[term, term] == 0.0:
                return (COLLINEAR if first_full else AT_LIMIT), gain
        if change < solver.tolerance:
            return CONVERGED, gain
        if decrement < 1e-10 and change > 1e-4 and not firth:
            return AT_LIMIT, gain
        first_full = False
    return UNFINISHED, gain


@helper
def _record(model: Model, solver: Solver, fits: Fits, fit: int) -> None:
    fixed, terms = solver.fixed_terms, model.terms
    inflation = 1.0
    for term in range(terms):
        fits.estimates[fit, term] = solver.estimate[term]
        for row in range(fixed, terms if term < fixed else 0):
            fits.estimates[fit, term] -= solver.projection[row - fixed, term] * solver.estimate[row]
            solver.projection[row - fixed, term] = 0.0
        skipped = solver.factor[term, term] == 0.0
        if term >= fixed:
            for row in range(terms):
                solver.step[row] = row == term
            solve(solver.factor, terms, solver.step)
            for row in range(fixed, terms):
                fits.covariance[fit, term - fixed, row - fixed] = np.inf if skipped else solver.step[row]
            inflation = max(inflation, model.sums[term, term] * solver.step[term])
        if skipped:
            inflation = np.inf
    fits.inflation[fit] = inflation


@kernel
def fit_many(model: Model, solver: Solver, columns: Array, firth: bool, wanted: int, fits: Fits) -> None:
    """Fit the base's terms and `columns[fit]`, starting from `fits.estimates`."""
    for fit in range(columns.shape[0]):
        _load_terms(model, solver, columns[fit])
        warm = False
        for term in range(model.terms):
            solver.estimate[term] = fits.estimates[fit, term]
            warm |= solver.estimate[term] != 0.0
        status, gain = _maximise(model, solver, model.terms, firth, warm, wanted >= GAIN)
        if firth:
            # Firth's steps use a penalised information, but standard errors come from the plain one.
            for term in range(model.terms):
                model.coefficients[term] = solver.estimate[term]
            _information(model, solver, False, False, False)
        _record(model, solver, fits, fit)
        fits.gain[fit] = 2.0 * gain if wanted >= GAIN and status <= AT_LIMIT else np.nan
        if wanted == RATIO and status <= AT_LIMIT:
            for term in range(model.terms):
                solver.estimate[term] = 0.0
            null_status, null_gain = _maximise(model, solver, solver.nested_terms, firth, False, True)
            fits.ratio[fit] = max(2.0 * (gain - null_gain), 0.0)
            status = max(status, null_status)
        fits.status[fit] = status

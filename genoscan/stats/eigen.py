"""Leading eigenvectors of a symmetric matrix that is known only by its products."""

from collections.abc import Callable

import numpy as np

from genoscan.errors import InputError
from genoscan.runtime.arrays import Floats

# The largest residual, relative to the eigenvalue.
TOLERANCE = 1e-5
_MAX_PRODUCTS = 2000


def basis_size(count: int, width: int) -> int:
    return 4 * count + 16 * width


def leading_eigenpairs(
    multiply: Callable[[Floats], Floats], size: int, count: int, *, width: int, seed: int
) -> tuple[Floats, Floats]:
    """The `count` largest eigenvalues of a positive semi-definite matrix, and their vectors as rows.

    Block Lanczos with thick restarts. `multiply` maps up to `width` rows to their products with the matrix.
    """
    random = np.random.default_rng(seed)
    limit = min(basis_size(count, width), size)
    basis, projected = np.empty((limit, size)), np.zeros((limit, limit))
    block, used = random.standard_normal((width, size)), 0
    block = _orthonormal(block, basis[:0], random)
    for products in range(_MAX_PRODUCTS + count):
        start, used = used, used + len(block)
        basis[start:used] = block
        image = multiply(block)
        projected[start:used, :used] = image @ basis[:used].T
        image -= projected[start:used, :used] @ basis[:used]
        block = _orthonormal(image, basis[:used], random) if used < size else block
        full = used == size or (limit < size and used + width > limit)
        # With many components, solving the projected problem costs more than a product.
        if not full and (used < count + width or products % (1 + count // (2 * width))):
            continue
        values, vectors = np.linalg.eigh(projected[:used, :used])
        values, vectors = values[::-1], vectors[:, ::-1].T
        residuals = np.linalg.norm(vectors[:count, start:] @ image, axis=1)
        converged = residuals <= TOLERANCE * np.maximum(values[:count], 1e-3 * values[0])
        if used == size or converged.all():
            return values[:count], vectors[:count] @ basis[:used]
        if full:
            kept = 2 * count + 3 * width
            basis[:kept] = vectors[:kept] @ basis[:used]
            projected[:kept, :kept] = np.diag(values[:kept])
            used = kept
    raise InputError(f"The {count} leading components did not converge. Ask for fewer.")


def _orthonormal(rows: Floats, basis: Floats, random: np.random.Generator) -> Floats:
    """Orthonormal rows that span `rows` outside the basis. A trace of noise fills in where they lack rank."""
    rows = rows + 1e-10 * (np.abs(rows).max() or 1.0) * random.uniform(-1, 1, rows.shape)
    for _ in range(2):
        rows = np.linalg.qr((rows - rows @ basis.T @ basis).T)[0].T[: basis.shape[1] - len(basis)]
    return rows

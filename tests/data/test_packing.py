import numpy as np
import pytest

from genoscan.data.genotypes import pack, unpack
from genoscan.errors import InputError


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("kind", [np.int8, np.float32])
def test_a_matrix_of_several_parts_is_packed_and_checked_to_its_end(kind, order):
    counts = np.random.default_rng(1).integers(-1, 3, (700, 1001)).astype(kind, order=order)
    np.testing.assert_array_equal(unpack(pack(counts))[:, :1001], np.where(counts < 0, np.nan, counts))
    counts[-1, -1] = 3
    with pytest.raises(InputError, match="0, 1 or 2"):
        pack(counts)

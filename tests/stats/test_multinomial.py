import numpy as np
import statsmodels.api as sm

from genoscan.stats.basis import orthonormal_basis
from genoscan.stats.multinomial import class_probabilities
from genoscan.stats.permutation import NullClasses, Replicates


def example():
    random = np.random.default_rng(1)
    x = random.normal(size=(2, 500))
    classes = (random.gumbel(size=(4, 500)) + random.normal(size=(4, 2)) @ x).argmax(axis=0)
    return x, classes, orthonormal_basis({"a": x[0], "b": 1e6 * x[1]}, 500)


def test_probabilities_equal_statsmodels():
    x, classes, basis = example()
    expected = sm.MNLogit(classes, sm.add_constant(x.T)).fit(disp=0).predict()
    np.testing.assert_allclose(class_probabilities(basis.vectors, classes).T, expected, atol=1e-5)


def test_separated_classes_become_certain():
    x, _, basis = example()
    classes = (x[0] > 0).astype(np.int64)
    assert np.abs(class_probabilities(basis.vectors, classes)[1] - classes).mean() < 0.005


def test_null_classes_follow_the_model_or_keep_their_counts():
    _, classes, basis = example()
    null = NullClasses(classes, seed=1, basis=basis)
    drawn = null.draw(Replicates(0, 1000))
    shares = np.array([(drawn == one).mean(axis=0) for one in range(4)])
    np.testing.assert_allclose(shares, class_probabilities(basis.vectors, classes), atol=0.07)
    np.testing.assert_array_equal(null.draw(Replicates(5, 7)), drawn[5:7])
    permuted = NullClasses(classes, seed=1, basis=orthonormal_basis({}, 500)).draw(Replicates(0, 3))
    assert (np.sort(permuted) == np.sort(classes)).all() and (permuted != classes).any(axis=1).all()

import numpy as np
import pytest
from corpora import hyperboloid_points

from jaxembed import bags, lorentz, subwords


def random_bags(count, rows, seed=0):
    """Bags of 0 to 30 members, and the matrix that they stand for."""
    generator = np.random.default_rng(seed)
    sizes = generator.integers(31, size=count) * (np.arange(count) != 1)
    members, weights = generator.integers(rows, size=sizes.sum()), generator.random(sizes.sum())
    matrix = np.zeros((count, rows))
    np.add.at(matrix, (np.repeat(np.arange(count), sizes), members), weights)
    return bags.pack(members, weights, sizes), matrix


@pytest.mark.parametrize("count", [3, 700])
def test_sums_are_a_product_with_the_matrix_or_its_transpose(count):
    packed, matrix = random_bags(count, 50)
    table, other = (np.random.default_rng(1).normal(size=(n, 5)).astype("f") for n in (50, count))
    np.testing.assert_allclose(bags.sums(table, packed, count), matrix @ table, atol=1e-4)
    found = bags.sums(other, bags.transposed(packed), 50)
    np.testing.assert_allclose(found, matrix.T @ other, atol=1e-4)


def test_a_centroid_stays_accurate_far_from_the_origin():
    table = hyperboloid_points(2, 4, spread=3000)
    packed = bags.pack(np.array([0, 0, 1]), np.array([0.25, 0.5, 1]), np.array([2, 0, 1]))
    wanted = [table[0], lorentz.origin(4), table[1]]
    np.testing.assert_allclose(bags.centroids(table, packed, 3), wanted, rtol=1e-4)


def test_the_fit_is_weighted_ridge_regression():
    packed, matrix = random_bags(60, 40)
    generator = np.random.default_rng(2)
    targets, importance = generator.normal(size=(60, 3)).astype("f"), generator.random(60, "f")
    targets[:, 2] = 0
    weighted = matrix.T * importance
    wanted = np.linalg.solve(weighted @ matrix + 2 * np.eye(40), weighted @ targets)
    found = subwords.fit(targets, packed, bags.transposed(packed), 40, importance, 2.0, 40)
    np.testing.assert_allclose(found, wanted, atol=1e-4)

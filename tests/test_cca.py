import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from corpora import hyperboloid_points, minkowski_signs, qr_cca, related_views, rotation
from jax.test_util import check_grads
from scipy import linalg
from statsmodels.multivariate.cancorr import CanCorr

from jaxembed import InputError, cca, lorentz, neighbors, procrustes, rcsls

X, Y = related_views(300, 6, 4)


def test_correlations_agree_with_statsmodels():
    np.testing.assert_allclose(cca.fit(X, Y).correlations, CanCorr(X, Y).cancorr, atol=1e-5)


def test_variates_are_white_paired_and_of_fixed_sign():
    fit = cca.fit(X, Y)
    pairing = np.diag(fit.correlations)
    covariance = np.cov(np.hstack([fit.x.transform(X), fit.y.transform(Y)]).T)
    np.testing.assert_allclose(
        covariance, np.block([[np.eye(4), pairing], [pairing, np.eye(4)]]), atol=1e-5
    )
    flipped = cca.fit(X[::-1], -Y[::-1])
    np.testing.assert_allclose(flipped.x.directions, fit.x.directions, atol=1e-4)
    np.testing.assert_allclose(flipped.y.directions, -fit.y.directions, atol=1e-4)


@pytest.mark.parametrize("trouble", ["none", "scales", "collinear", "offset"])
def test_float32_agrees_with_a_float64_qr_solution(trouble):
    x, y = related_views(500, 8, 8)
    x = np.float32(
        {
            "none": x,
            "scales": x * np.logspace(-6, 6, 8),
            "collinear": (x * np.logspace(0, -3.5, 8)) @ rotation(8),  # Its square is past float32.
            "offset": x + 1000,
        }[trouble]
    )
    a, b, correlations = qr_cca(x, y)
    fit = cca.fit(x, y)
    np.testing.assert_allclose(fit.correlations, correlations, atol=1e-4)
    wanted = a @ np.linalg.inv(b)
    found = np.float64(fit.x.directions) @ np.linalg.inv(np.float64(fit.y.directions))
    assert (np.linalg.norm(found - wanted, axis=1) < 1e-3 * np.linalg.norm(wanted, axis=1)).all()


def deficient(x):
    return jnp.stack([x[:, 0], x[:, 1], x[:, 0] - x[:, 1], 0 * x[:, 0] + 0.7, 0 * x[:, 0]], axis=1)


def test_lost_rank_gives_zero_components():
    fit = cca.fit(deficient(X), Y)
    assert fit.rank == 2
    np.testing.assert_allclose(fit.correlations, [*qr_cca(X[:, :2], Y)[2], 0, 0], atol=1e-5)
    assert not fit.y.directions[:, 2:].any()


def test_weights_act_as_repeats_at_any_scale():
    repeats = np.random.default_rng(0).integers(3, size=len(X))
    wanted = qr_cca(np.repeat(X, repeats, axis=0), np.repeat(Y, repeats, axis=0))[2]
    np.testing.assert_allclose(cca.fit(X, Y, weights=repeats / 7).correlations, wanted, atol=1e-5)


def test_ridge_matches_its_definition_and_tames_few_pairs():
    x, y = X[:5], Y[:5]
    roots = [
        linalg.fractional_matrix_power(c + 0.5 * np.trace(c) / len(c) * np.eye(len(c)), -0.5)
        for c in (np.cov(x.T), np.cov(y.T))
    ]
    wanted = linalg.svdvals(roots[0] @ np.cov(x.T, y.T)[:6, 6:] @ roots[1])
    np.testing.assert_allclose(cca.fit(x, y, ridge=0.5).correlations, wanted, atol=1e-5)
    assert wanted[0] < 0.95


def test_vmap_fits_each_member():
    halves = jax.vmap(cca.fit)(X.reshape(2, -1, 6), Y.reshape(2, -1, 4))
    np.testing.assert_allclose(halves.correlations[1], qr_cca(X[150:], Y[150:])[2], atol=1e-5)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: cca.fit_multiview([x, y]).agreement,
        procrustes.fit,
        lambda x, y: procrustes.fit_product(x, y, 2),
        lambda x, y: neighbors.csls_top_k(x, y, x, 2),
        lambda x, y: rcsls.loss(x, y, x, y),
    ],
    ids=["multiview", "procrustes", "product", "csls", "rcsls"],
)
def test_the_other_functions_work_under_vmap(function):
    xs, ys = (hyperboloid_points(80, 6, 2, seed=seed).reshape(2, 40, 6) for seed in (0, 1))
    batched = jax.jit(jax.vmap(function))(xs, ys)
    np.testing.assert_allclose(batched[1], jax.jit(function)(xs[1], ys[1]), atol=1e-4)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y, w: cca.fit(x, y, weights=w)[:3],
        lambda x, y, w: cca.fit(y, x, weights=w, ridge=w[0])[:3],
        lambda x, y, w: cca.fit(deficient(x), y).correlations,
        lambda x, y, w: cca.fit_multiview([x, y, x[:, :2] ** 2], weights=w),
        lambda x, y, w: procrustes.fit(x, y, weights=w),
    ],
    ids=["plain", "ridge", "deficient", "multiview", "procrustes"],
)
def test_gradients_match_finite_differences(function):
    with jax.enable_x64():
        arguments = np.float64(X[:30]), np.float64(Y[:30]), np.linspace(0.5, 1, 30)
        check_grads(jax.jit(function), arguments, order=1, modes=["rev"], eps=1e-6)


@pytest.mark.parametrize("views", [lambda x: (x, x), lambda x: (deficient(x), Y)])
def test_gradients_stay_finite_when_correlations_repeat(views):
    def loss(x, weights):
        fit = cca.fit(*views(x), weights=weights)
        return fit.correlations.sum() + jnp.sum(fit.x.directions @ fit.y.directions.T)

    gradients = jax.jit(jax.grad(loss, (0, 1)))(X, np.float32(np.arange(300) > 9))
    assert all(jnp.isfinite(gradient).all() for gradient in gradients)


def test_multiview_solves_the_generalised_eigenproblem():
    views = [X, Y, related_views(300, 6, 3)[1]]
    fit = cca.fit_multiview(views, components=3)
    within = linalg.block_diag(*(np.cov(view.T) for view in views))
    wanted = linalg.eigvalsh(np.cov(np.hstack(views).T), within)[::-1][:3] / 3
    np.testing.assert_allclose(fit.agreement, wanted, atol=1e-5)
    shared = sum(fitted.transform(view) for fitted, view in zip(fit.views, views, strict=True))
    np.testing.assert_allclose(np.cov(shared.T), np.eye(3), atol=1e-4)
    two = cca.fit_multiview([X, Y]).agreement
    np.testing.assert_allclose(2 * two - 1, qr_cca(X, Y)[2], atol=1e-5)


def test_procrustes_recovers_a_planted_rotation_and_agrees_with_scipy():
    np.testing.assert_allclose(procrustes.fit(X, X @ rotation(6)), rotation(6), atol=1e-5)
    np.testing.assert_allclose(procrustes.fit(Y, Y @ rotation(6)[:4]), rotation(6)[:4], atol=1e-5)
    wanted = linalg.orthogonal_procrustes(X[:99, :4], Y[:99])[0]
    found = procrustes.fit(X[:, :4], Y, weights=np.float32(np.arange(300) < 99))
    np.testing.assert_allclose(found, wanted, atol=1e-5)


def lorentz_transformation(width, seed):
    skew = np.random.default_rng(seed).normal(0, 0.3, (width, width))
    return linalg.expm((skew - skew.T) * minkowski_signs(width))


def test_planted_isometries_are_recovered():
    x, planted = hyperboloid_points(50, 4), lorentz_transformation(4, 0)
    np.testing.assert_allclose(
        procrustes.fit_lorentz(x, np.float32(x @ planted)), planted, atol=1e-4
    )
    x = hyperboloid_points(50, 12, factors=3)
    blocks = linalg.block_diag(*(lorentz_transformation(4, seed) for seed in range(3)))
    planted = np.roll(blocks, 4, axis=1)
    np.testing.assert_allclose(
        procrustes.fit_product(x, np.float32(x @ planted), 3), planted, atol=1e-4
    )


def test_an_isometry_into_a_wider_space_keeps_distances():
    x = hyperboloid_points(50, 4)
    mapped = x @ procrustes.fit_lorentz(x, hyperboloid_points(50, 6, seed=1))
    wanted = lorentz.distance(x[0], x)
    np.testing.assert_allclose(lorentz.distance(mapped[0], mapped), wanted, atol=1e-5)


@pytest.mark.parametrize(
    "function", [cca.fit, procrustes.fit, lambda x, y: neighbors.top_k(x, x, 3)]
)
def test_every_product_asks_for_full_precision(function):
    program = jax.jit(function).lower(X, Y).as_text()
    products = re.findall(r"stablehlo.dot_general.*", program)
    assert products
    assert all("HIGHEST" in line for line in products)


def test_mismatched_shapes_are_refused():
    with pytest.raises(InputError, match="one row a pair"):
        cca.fit_multiview([X, Y[1:]])
    with pytest.raises(TypeError, match="pairs y_width"):  # Under test, annotations come first.
        cca.fit(X, Y[1:])

"""Small inputs with a known answer, and plain checks on outputs."""

import mpmath
import numpy as np

from jaxembed import Embeddings
from jaxembed.host.corpus import LINE_END


def topic_sentences(count=1500, topics=4, words=10, length=12, seed=0):
    """Each sentence draws from one topic, whose letter starts its words: a0, a1, ... b0, ..."""
    generator = np.random.default_rng(seed)
    return [
        [f"{chr(ord('a') + topic)}{n}" for n in generator.integers(words, size=length)]
        for topic in generator.integers(topics, size=count)
    ]


def hyperboloid_error(vectors, factors=1):
    """The worst |<x, x> + 1|, relative to the size of the terms that cancel."""
    points = np.asarray(vectors, np.float64).reshape(len(vectors) * factors, -1)
    assert (points[:, -1] >= 1).all()
    time_squared = points[:, -1] ** 2
    return np.max(np.abs((points[:, :-1] ** 2).sum(axis=1) + 1 - time_squared) / time_squared)


def hyperboloid_points(count, width, factors=1, spread=0.5, seed=0):
    spatial = np.random.default_rng(seed).normal(0, spread, (count, factors, width // factors - 1))
    time = np.sqrt(1 + (spatial**2).sum(axis=-1, keepdims=True))
    return np.concatenate([spatial, time], axis=-1).reshape(count, width).astype(np.float32)


def minkowski_signs(width, factors=1):
    return np.tile([1.0] * (width // factors - 1) + [-1.0], factors)


def rotation(width, seed=0):
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(width, width)))[0]


def related_views(count, x_width, y_width, noise=0.7, seed=0):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(count, x_width))
    y = x @ generator.normal(size=(x_width, y_width)) / x_width**0.5
    return np.float32(x + 0.3), np.float32(y + noise * generator.normal(size=y.shape))


def qr_cca(x, y):
    """MATLAB's `canoncorr` for full rank, in float64: A, B and the correlations."""
    (qx, rx), (qy, ry) = (np.linalg.qr(v - v.mean(axis=0)) for v in map(np.float64, (x, y)))
    u, correlations, vt = np.linalg.svd(qx.T @ qy, full_matrices=False)
    scale = np.sqrt(len(x) - 1)
    return np.linalg.solve(rx, u) * scale, np.linalg.solve(ry, vt.T) * scale, correlations


def unit(rows):
    rows = np.float64(rows)
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def two_languages(count=600, width=12, noise=0.1, seed=0):
    """`en0` translates to `de0`, and so on; the second table is a stretched, noisy rotation."""
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(count, width))
    y = (x + noise * generator.normal(size=x.shape)) * np.linspace(1, 2, width) @ rotation(width)
    en, de = ([f"{language}{n}" for n in range(count)] for language in ("en", "de"))
    return Embeddings(en, x + 0.2), Embeddings(de, 5 * y - 1), list(zip(en, de, strict=True))


def lines_of(corpus):
    """The words of a corpus's vocabulary that each of its lines holds."""
    parts = np.split(corpus.ids, np.flatnonzero(corpus.ids == LINE_END))
    lines = [[corpus.words[row] for row in corpus.rows[part] if row >= 0] for part in parts]
    return [line for line in lines if line]


def inflected(stems=150, width=12, seed=0):
    """Words such as `kasimoing`, whose vector is their stem's plus their ending's."""
    generator = np.random.default_rng(seed)
    names = ["".join(generator.choice(list("abcdefghijklmnop"), 6)) for _ in range(stems)]
    endings = {e: generator.normal(0, 0.5, width) for e in ["", "s", "ing", "ed", "er", "ly"]}
    stem_rows = generator.normal(size=(stems, width))
    rows = {n + e: r + v for n, r in zip(names, stem_rows, strict=True) for e, v in endings.items()}
    return Embeddings(list(rows), list(rows.values()))


def random_hierarchy(nodes, second_parents=0.0, seed=0, roots=1):
    """Pairs of a child and a parent, which is drawn from the nodes before it."""
    generator = np.random.default_rng(seed)
    return [
        (f"n{child}", f"n{generator.integers(child)}")
        for child in range(roots, nodes)
        for _ in range(1 + (generator.random() < second_parents))
    ]


def ancestor_sets(pairs):
    """Each node's ancestors, by following parents until nothing is added."""
    found = {name: set() for pair in pairs for name in pair}
    for _ in found:
        size = sum(map(len, found.values()))
        for child, parent in pairs:
            found[child] |= found[parent] | {parent}
        if size == sum(map(len, found.values())):
            break
    return found


def exact_distance(x, y):
    """The textbook distance between two rows' spatial coordinates, in 60 digits."""
    with mpmath.workdps(60):
        x, y = (mpmath.matrix(np.float64(row[:-1]).tolist()) for row in (x, y))
        times = mpmath.sqrt((1 + mpmath.fdot(x, x)) * (1 + mpmath.fdot(y, y)))
        return float(mpmath.acosh(max(times - mpmath.fdot(x, y), 1)))

"""How often `align` passes independent noise tables, and rotated noisy copies of one table.

Every case is seeded, and runs in this process with default options.
"""

import itertools
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from absl import app, flags
from harness import print_header, print_row

import jaxembed

_CASE_COUNT = flags.DEFINE_integer("case_count", 100, "The number of pairs of noise tables.")
_MAX_WIDTH = flags.DEFINE_integer("max_width", 300, "Skips wider tables, which take longest.")
_SEED = flags.DEFINE_integer("seed", 0, "Seed of the tables.")
_PARTS = flags.DEFINE_list("parts", "noise,copies", "Tables to make.")

# Row count and width. Few distinct shapes keep compilation short.
_SHAPES = [
    (200, 2), (1000, 2), (400, 3), (400, 4), (2000, 4),
    (200, 8), (1000, 16), (400, 50), (200, 100), (200, 300),
]  # fmt: skip
# None has no shared spellings; "spelling" has the same words in both tables.
_DICTIONARIES = [None, 25, None, "spelling", None, 10, None, 150, None, 50, None]


class Case(NamedTuple):
    distribution: str
    row_count: int
    width: int
    dictionary: int | str | None


def make_rotation(generator: np.random.Generator, width: int) -> np.ndarray:
    return np.linalg.qr(generator.normal(size=(width, width))).Q


def sample_clusters(generator: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    centers = generator.normal(size=(12, shape[1]))
    return centers[generator.integers(12, size=shape[0]) ** 2 // 12] + generator.normal(
        0, 0.5, shape
    )


def make_spectrum(width: int) -> np.ndarray:
    return np.arange(1, width + 1) ** -0.7


_DISTRIBUTIONS: dict[str, Callable[[np.random.Generator, tuple[int, int]], np.ndarray]] = {
    "gaussian": lambda generator, shape: generator.normal(size=shape),
    "anisotropic": lambda generator, shape: generator.normal(0.3, make_spectrum(shape[1]), shape),
    "uniform": lambda generator, shape: generator.random(shape),
    "heavy-tailed": lambda generator, shape: generator.standard_t(2, shape),
    "skewed": lambda generator, shape: generator.lognormal(size=shape) * make_spectrum(shape[1]),
    "skewed, rotated": lambda generator, shape: (
        generator.exponential(make_spectrum(shape[1]), shape) @ make_rotation(generator, shape[1])
    ),
    "clustered": sample_clusters,
}


def run_alignment(x: np.ndarray, y: np.ndarray, dictionary: int | str | None) -> tuple[bool, str]:
    """Returns whether `align` passes, with its precision on equal row indices or its cause."""
    source_words = [f"a{index}" for index in range(len(x))]
    target_words = source_words if dictionary == "spelling" else [f"b{w}" for w in source_words]
    pairs = list(zip(source_words, target_words, strict=True))
    tables = jaxembed.Embeddings(source_words, x), jaxembed.Embeddings(target_words, y)
    training_pairs = pairs[:dictionary] if isinstance(dictionary, int) else None
    try:
        result = jaxembed.align(*tables, training_pairs, test_pairs=pairs, progress=False)
    except jaxembed.InputError as error:
        if not (cause := re.search("the alignment failed: ([^;]*)", str(error))):
            raise
        return False, cause[1]
    return True, f"precision {result.report.test.precision[1]:.3f}"


def generate_noise_cases() -> Iterator[Case]:
    """The three lists have coprime lengths, so no combination repeats within 770 cases."""
    columns = map(itertools.cycle, [_DISTRIBUTIONS, _SHAPES, _DICTIONARIES])
    for distribution, shape, dictionary in zip(*columns, strict=False):
        if shape[1] <= _MAX_WIDTH.value:
            yield Case(distribution, *shape, dictionary)


def measure_noise() -> None:
    print_header("Independent tables", *Case._fields, "passed", "result")
    pass_count = 0
    for index, case in enumerate(itertools.islice(generate_noise_cases(), _CASE_COUNT.value)):
        generator, shape = np.random.default_rng([_SEED.value, index]), (case.row_count, case.width)
        x, y = (_DISTRIBUTIONS[case.distribution](generator, shape) for _ in range(2))
        passed, result = run_alignment(x, y, case.dictionary)
        pass_count += passed
        print_row([*case, passed, result])
    print(f"\n{pass_count} of {_CASE_COUNT.value} passed")


def measure_copies() -> None:
    print_header("Rotated copies", *Case._fields, "noise", "passed", "result")
    shapes = [shape for shape in _SHAPES if shape[1] <= min(16, _MAX_WIDTH.value)]
    settings = [(None, 0.01), (None, 0.1), (10, 0.1), (25, 0.3), (150, 0.3)]
    cases = itertools.product(["anisotropic", "clustered"], shapes, settings)
    for index, (distribution, shape, (dictionary, noise)) in enumerate(cases):
        generator = np.random.default_rng([_SEED.value, index])
        x = _DISTRIBUTIONS[distribution](generator, shape)
        y = (x + noise * x.std() * generator.normal(size=shape)) @ make_rotation(
            generator, shape[1]
        )
        print_row([distribution, *shape, dictionary, noise, *run_alignment(x, y, dictionary)])


def main(_: Sequence[str]) -> None:
    logging.getLogger("jaxembed").setLevel(logging.ERROR)
    for name in _PARTS.value:
        {"noise": measure_noise, "copies": measure_copies}[name]()


if __name__ == "__main__":
    app.run(main)

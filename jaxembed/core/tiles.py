"""How many queries and keys a search scores at a time.

A CPU wants a tile that stays in its cache. An accelerator launches several kernels for each tile,
so it wants few: there, the scores of one take up to 512 MB.
"""

from typing import NamedTuple

import jax


class Tile(NamedTuple):
    """The most queries and keys that are scored at once."""

    queries: int
    keys: int


def of_search() -> Tile:
    """The tile of `neighbors.top_k`."""
    return Tile(512, 8192) if jax.default_backend() == "cpu" else Tile(2048, 65_536)


def of_sums() -> Tile:
    """The tile of `neighbors.best_for_sums`, which reads a tile's products many times."""
    return Tile(128, 512) if jax.default_backend() == "cpu" else Tile(16_384, 8192)

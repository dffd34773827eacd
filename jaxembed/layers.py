"""A Flax embedding layer for either geometry."""

from collections.abc import Callable
from typing import Any, Self

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Real

from jaxembed import geometry, riemannian
from jaxembed.options import GeometryName


class Embed(nn.Module):
    """A layer that looks up the vectors of word ids, and can be trained.

    A hyperbolic table is the parameter `points`, and a Euclidean one `embedding`.

    Attributes:
        start: Gives the table's first values.
        geometry: The space that they live in.
        factors: How many hyperboloids a row holds.

    >>> layer = layers.Embed.from_table(jaxembed.Embeddings(["a", "b"], [[1, 0], [0, 1]]))
    >>> ids = jnp.array([0, 1, -1])
    >>> print(layer.apply(layer.init(jax.random.key(0), ids), ids, method="pool"))
    [0.5 0.5]
    """

    start: Callable[[], Float[Any, "words width"]]
    geometry: GeometryName = "lorentz"
    factors: int = 1

    @classmethod
    def from_table(cls, table: Any, name: str | None = None) -> Self:
        """Makes a layer that starts from an `Embeddings`, whose `find` gives the words' ids."""
        return cls(lambda: table.vectors, table.geometry, table.factors, name=name)

    def setup(self) -> None:
        name = riemannian.POINTS if self._space().time_coordinates else "embedding"
        if self.has_variable("params", name):  # `param` would copy the start to check its shape.
            self.table = nn.meta.unbox(self.get_variable("params", name))
        else:
            self.table = self.param(name, lambda _: jnp.array(self.start()))

    def __call__(self, ids: Int[Array, "*shape"]) -> Float[Array, "*shape width"]:
        """Gives the row of each id. A negative id, for padding or no word, gives the origin."""
        rows = jnp.take(self.table, jnp.maximum(ids, 0), axis=0)
        return jnp.where((ids < 0)[..., None], self._space().complete(jnp.zeros_like(rows)), rows)

    def pool(
        self, ids: Int[Array, "*batch length"], weights: Real[Array, "*batch length"] | None = None
    ) -> Float[Array, "*batch width"]:
        """Averages the rows of each sequence of ids, leaving out negative ids."""
        return self._space().centroid(self(ids), (ids >= 0) * (1 if weights is None else weights))

    def tangent(self, rows: Float[Array, "... width"]) -> Float[Array, "... flat"]:
        """Turns rows into flat vectors that ordinary layers can take."""
        return self._space().to_tangent(rows)

    @nn.nowrap
    def _space(self) -> Any:
        return geometry.get(self.geometry, self.factors)

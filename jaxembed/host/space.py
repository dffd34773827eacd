"""The space that a table's rows live in."""

from typing import Literal, NamedTuple, get_args

import numpy as np
from jaxtyping import Float

from jaxembed.errors import InputError
from jaxembed.host import hyperboloids
from jaxembed.options import GeometryName


class Space(NamedTuple):
    """The geometry and width of a table's rows. Rows can be compared only within one space."""

    geometry: GeometryName
    factors: int
    width: int

    def __str__(self) -> str:
        factors = f" in {self.factors} factors" if self.factors > 1 else ""
        return f"{self.geometry} rows of {self.width}{factors}"

    def checked(self) -> "Space":
        """Gives this space back, or refuses it if no such space exists."""
        if self.geometry not in get_args(GeometryName):
            raise InputError(f"geometry must be lorentz or euclidean, not {self.geometry!r}")
        whole = all(isinstance(number, int | np.integer) and number > 0 for number in self[1:])
        most = whole and (self.width // 2 if self.geometry == "lorentz" else 1)
        if not whole or self.factors > most or self.width % self.factors:
            raise InputError(
                f"{self.geometry} rows of {self.width} cannot be {self.factors} factors"
            )
        return self

    @property
    def flat_width(self) -> int:
        """How many of a row's numbers are not time coordinates."""
        return self.width - self.factors * (self.geometry == "lorentz")

    def without_time(self, rows: Float[np.ndarray, "rows width"]) -> Float[np.ndarray, "rows flat"]:
        """Drops any time coordinates. What is left has a direction and a length in any geometry."""
        if self.geometry == "euclidean":
            return rows
        points = rows.reshape(len(rows), self.factors, self.width // self.factors)
        return points[..., :-1].reshape(len(rows), self.flat_width)

    def with_time(self, flat: Float[np.ndarray, "rows flat"]) -> Float[np.ndarray, "rows width"]:
        """Computes any time coordinates from the others, and puts them in their places."""
        if self.geometry == "euclidean":
            return flat
        ends = np.arange(1, self.factors + 1) * (self.flat_width // self.factors)
        return hyperboloids.with_exact_time(np.insert(flat, ends, 1, axis=1), self.factors)

    def check_same(self, other: "Space") -> None:
        """Refuses to go on with two different spaces."""
        if self != other:
            raise InputError(f"{self} and {other} are not one space; align them first")


class Flattened(NamedTuple):
    """Says that Euclidean-looking rows are coordinates of hyperbolic points.

    Attributes:
        model: Which coordinates: in the Poincare ball, or tangent vectors at the origin.
        factors: How many points a row holds.
    """

    model: Literal["ball", "tangent"]
    factors: int

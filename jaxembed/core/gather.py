"""Looks up rows whose numbers are known to be in range."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Int


def take(values: Any, places: Int[Array, "..."]) -> Array:
    """`values[places]`, without the checks that would take most of its time."""
    return jnp.asarray(values).at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)

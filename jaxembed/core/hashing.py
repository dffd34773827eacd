"""Random numbers from a hash, which is far cheaper than `jax.random` to compile and to run."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32


def bits(salt: UInt32[Array, "..."], position: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    """Mixes a salt and a position into 32 random bits, by MurmurHash3's finaliser."""
    mixed = salt + position * np.uint32(0x9E3779B9)
    for shift, multiplier in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
        mixed = (mixed ^ (mixed >> shift)) * np.uint32(multiplier)
    return mixed ^ (mixed >> 16)


def uniform(salt: UInt32[Array, "..."], position: UInt32[Array, "..."]) -> Float[Array, "..."]:
    """Gives a number in [0, 1) for each salt and position."""
    return (bits(salt, position) >> 8).astype(jnp.float32) * np.float32(2**-24)


def salt(key: PRNGKeyArray) -> UInt32[Array, ""]:
    """Turns one of JAX's keys into a salt."""
    return functools.reduce(bits, jax.random.key_data(key), jnp.uint32(1))


def normal(key: PRNGKeyArray, rows: Int[Array, " rows"], width: int) -> Float[Array, "rows width"]:
    """Gives the rows with these numbers of an endless matrix of standard normal numbers."""
    salts = bits(salt(key), rows.astype(jnp.uint32))
    centred = 2 * uniform(salts[:, None], jnp.arange(width, dtype=jnp.uint32)) - 1
    return math.sqrt(2) * jax.lax.erf_inv(centred * np.float32(1 - 2**-22))  # Finite at -1.

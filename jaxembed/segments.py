"""Sums by id that give the same bits on every run.

A *segment* is all the values that have one id. A CPU adds them in order. A GPU adds them with
atomic operations, whose order varies, so there they are added as integers.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

_MANTISSA_BITS, _EXPONENT_BIAS, _NOT_FINITE = 23, 127, 255
_SUM_BITS = 30  # Leaves an int32 room for its sign and for rounding.


def occurrences(
    ids: Int[Array, "*shape"], scratch: Int[Array, " ids"], times: int | Int[Array, "*shape"] = 1
) -> tuple[Int[Array, "*shape"], Int[Array, " ids"]]:
    """Counts how often each id occurs.

    Args:
        ids: The ids. One past `scratch` gets the count 1.
        scratch: Working space with an entry for each possible id, and any contents. Passing it from
            call to call keeps the cost independent of its length.
        times: How many occurrences each of `ids` stands for.

    Returns:
        The count for each of `ids`, and the scratch for the next call.

    >>> print(segments.occurrences(jnp.array([2, 0, 2]), jnp.zeros(3, int))[0])
    [2 1 2]
    """
    scratch = scratch.at[ids].set(0).at[ids].add(times)
    return scratch.at[ids].get(mode="fill", fill_value=1), scratch


def segment_sum(
    values: Float[Array, "n ..."], segments: Int[Array, " n"], count: int
) -> Float[Array, "count ..."]:
    """Sums the values of each segment.

    Args:
        values: Numbers or rows.
        segments: The segment of each. Those from `count` up are dropped.
        count: How many segments there are. Static under `jit`.

    Returns:
        The sums.

    >>> print(segments.segment_sum(jnp.array([1.0, 2.0, 4.0]), jnp.array([1, 0, 1]), 2))
    [2. 5.]
    """
    return lax.platform_dependent(
        values,
        segments,
        cpu=lambda values, segments: _zeros(values, count).at[segments].add(values),
        default=lambda values, segments: fixed_point_sum(values, segments, count),
    )


def fixed_point_sum(
    values: Float[Array, "n ..."], segments: Int[Array, " n"], count: int
) -> Float[Array, "count ..."]:
    """Sums segments as 32-bit integers, whose order cannot matter: `segment_sum` on a GPU.

    Each segment has a scale of its own. In a segment of `m` values, each is rounded by at most `m /
    2^29` of the largest.

    Args:
        values: Numbers or rows.
        segments: The segment of each. Those from `count` up are dropped.
        count: How many segments there are. Static under `jit`.

    Returns:
        The sums. A segment that holds NaN or infinity gives NaN.

    >>> print(segments.fixed_point_sum(jnp.array([1.0, 2.0, 4.0]), jnp.array([1, 0, 1]), 2))
    [2. 5.]
    """
    rows = values.reshape(len(values), -1).astype(jnp.float32)
    exponents = jnp.max(lax.bitcast_convert_type(jnp.abs(rows), jnp.int32), 1) >> _MANTISSA_BITS
    # The floor keeps the scale finite.
    largest = jnp.full(count, 2 * _SUM_BITS, jnp.int32).at[segments].max(exponents)
    sizes = jnp.zeros(count, jnp.int32).at[segments].add(1)
    size_bits = 32 - lax.clz(jnp.maximum(sizes - 1, 0))
    shift = jnp.maximum(_SUM_BITS - size_bits - (largest + 1 - _EXPONENT_BIAS), 1 - _EXPONENT_BIAS)
    terms = jnp.round(rows * _power_of_two(shift)[segments, None]).astype(jnp.int32)
    sums = _zeros(terms, count).at[segments].add(terms)
    unit = jnp.where(largest == _NOT_FINITE, jnp.nan, _power_of_two(-shift))
    return (sums * unit[:, None]).reshape(count, *values.shape[1:]).astype(values.dtype)


def _power_of_two(exponent: Int[Array, " count"]) -> Float[Array, " count"]:
    return lax.bitcast_convert_type((exponent + _EXPONENT_BIAS) << _MANTISSA_BITS, jnp.float32)


def _zeros(values: Array, count: int) -> Array:
    return jnp.zeros((count, *values.shape[1:]), values.dtype)

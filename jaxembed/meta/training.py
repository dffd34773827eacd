"""Starts, trains and applies the autoencoders, as pure functions."""

import itertools
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxembed.core import affine, linalg
from jaxembed.core.microbatches import map_microbatches
from jaxembed.errors import InputError
from jaxembed.geometry import unit
from jaxembed.meta import linear
from jaxembed.meta.autoencoders import AAEME, CAEME, DAEME, Autoencoder, Matrix
from jaxembed.meta.sources import split
from jaxembed.options import MetaOptions

Params = dict[str, Any]
Scalar = Float[Array, ""]

_MODELS = {"daeme": DAEME, "caeme": CAEME, "aaeme": AAEME}
# DAEME's loss falls as codes shrink and decoders grow, which Adam takes many epochs to find.
_DAEME_CODE_SCALE = 0.22
_ADAM = optax.scale_by_adam()


class Batch(NamedTuple):
    """Some words' vectors in every source.

    Attributes:
        sources: A matrix for each source.
        present: Which sources really have each word. Other rows are inputs, but never targets.
    """

    sources: tuple[Matrix, ...]
    present: Bool[Array, "words sources"]


class State(NamedTuple):
    """An autoencoder's Flax parameters, and the state of the Adam optimiser that trains them."""

    params: Params
    optimizer: optax.OptState


class Loss(NamedTuple):
    """The mean loss of a word. `total` adds DAEME's agreement term to `reconstruction`."""

    total: Scalar
    reconstruction: Scalar


def init(key: PRNGKeyArray, sources: Sequence[Matrix], options: MetaOptions) -> State:
    """Starts an autoencoder.

    Args:
        key: Decides the random weights.
        sources: A matrix for each source. They give the widths and, unless `options.start` is
            `random`, are a sample to fit the starting weights to.
        options: The method and its settings. Static under `jit`.

    Returns:
        The state, for `step`.

    >>> key, options = jax.random.key(0), jaxembed.MetaOptions(method="caeme", start="random")
    >>> sources = jnp.ones((4, 3)), jnp.ones((4, 2))
    >>> state = meta.init(key, sources, options)
    >>> sorted(state.params)
    ['decoders_0', 'decoders_1', 'encoders_0', 'encoders_1']
    """
    model = _model(sources, options)
    params = model.init(key, [rows[:1] for rows in sources])["params"]
    if options.start == "linear":
        params = _linear_start(
            model, params, masked(key, sources, options.noise, options.source_noise), sources
        )
    return State(params, _ADAM.init(params))


def encode(params: Params, sources: Sequence[Matrix], options: MetaOptions) -> Matrix:
    """Computes the meta-embeddings of some words.

    Args:
        params: From a `State`.
        sources: The words' rows in each source.
        options: The method and its settings. Static under `jit`.

    Returns:
        A row for each word.

    >>> key, options = jax.random.key(0), jaxembed.MetaOptions(method="caeme", start="random")
    >>> sources = jnp.ones((4, 3)), jnp.ones((4, 2))
    >>> state = meta.init(key, sources, options)
    >>> meta.encode(state.params, sources, options).shape
    (4, 6)
    """
    return _model(sources, options).apply({"params": params}, sources, method="encode")  # type: ignore[return-value]


def masked(
    key: PRNGKeyArray, sources: Sequence[Matrix], rate: float, source_rate: float = 0.0
) -> tuple[Matrix, ...]:
    """Sets random numbers of the sources to 0: the noise that an autoencoder learns to undo.

    Args:
        key: Decides which numbers.
        sources: A matrix for each source.
        rate: The probability for each number. Static under `jit`.
        source_rate: That for each word's whole source. One is always left. Static under `jit`.

    Returns:
        The noisy sources.

    >>> (noisy,) = meta.masked(jax.random.key(0), [jnp.ones((100, 100))], 0.3)
    >>> print(f"{noisy.mean():.1f}")
    0.7
    """
    widths = [rows.shape[1] for rows in sources]
    # Random bits are slow on CPU, so each 32 serve two numbers.
    bits = jax.random.bits(key, (len(sources[0]), math.ceil(sum(widths) / 2)), jnp.uint32)
    draws = jnp.concatenate([bits >> 16, bits & 0xFFFF], axis=1)[:, : sum(widths)]
    kept = split(draws >= round(rate * 2**16), widths)
    if source_rate:
        luck = jax.random.uniform(jax.random.fold_in(key, 1), (len(sources), len(draws), 1))
        stays = (luck >= source_rate) | (luck == luck.max(axis=0))
        kept = tuple(map(jnp.logical_and, kept, stays))
    return tuple(jnp.where(keep, rows, 0) for keep, rows in zip(kept, sources, strict=True))


def loss(params: Params, inputs: Sequence[Matrix], targets: Batch, options: MetaOptions) -> Loss:
    """Measures how badly an autoencoder rebuilds the sources.

    A word costs `sum_i w_i |s_i - decoded_i|^2`, or with the cosine loss `1 - cos` in place of each
    squared distance. DAEME adds `w sum_{i<j} |h_i - h_j|^2` for its codes `h`. Terms with an absent
    source are left out.

    Args:
        params: From a `State`.
        inputs: What the encoders see: usually the `masked` sources.
        targets: What the decoders should give.
        options: The method and its settings. Static under `jit`.

    Returns:
        The mean over the words.

    >>> key, options = jax.random.key(0), jaxembed.MetaOptions(method="caeme", start="random")
    >>> sources = jnp.ones((4, 3)), jnp.ones((4, 2))
    >>> state = meta.init(key, sources, options)
    >>> batch = meta.Batch(sources, present=jnp.ones((4, 2), bool))
    >>> print(f"{meta.loss(state.params, sources, batch, options).total:.1f}")
    5.0
    """
    outputs: Any = _model(inputs, options).apply({"params": params}, inputs)
    codes, decoded = outputs
    weights, present = options.source_weights(len(inputs)), targets.present.T

    def error(found: Matrix, wanted: Matrix) -> Float[Array, " words"]:
        if options.loss == "cosine":
            return 1 - jnp.sum(unit(found) * unit(wanted), axis=1)
        return jnp.sum((found - wanted) ** 2, axis=1)

    terms = zip(weights, present, decoded, targets.sources, strict=True)
    total = reconstruction = jnp.sum(
        jnp.stack([w * jnp.mean(p * error(d, s)) for w, p, d, s in terms])
    )
    if options.method == "daeme":
        for i, j in itertools.combinations(range(len(inputs)), 2):
            apart = jnp.sum((codes[i] - codes[j]) ** 2, axis=1)
            total += options.agreement_weight * jnp.mean((present[i] & present[j]) * apart)
    return Loss(total, reconstruction)


def step(
    key: PRNGKeyArray,
    state: State,
    batch: Batch,
    learning_rate: float | Scalar,
    options: MetaOptions,
    *,
    axis_name: Hashable | None = None,
) -> tuple[State, Loss]:
    """Trains on one batch: one Adam step from freshly masked inputs towards the clean ones.

    The gradient is the mean over `options.shares` parts of the batch, or as many as divide it.

    Args:
        key: Decides the masking.
        state: From `init`.
        batch: The words to train on.
        learning_rate: The rate of this step.
        options: The method and its settings. Static under `jit`.
        axis_name: A mapped axis whose members divide the shares among them. Each is given the whole
            state and batch.

    Returns:
        The new state, and the loss before the step.

    >>> key, options = jax.random.key(0), jaxembed.MetaOptions(method="caeme", start="random")
    >>> sources = jnp.ones((4, 3)), jnp.ones((4, 2))
    >>> state = meta.init(key, sources, options)
    >>> batch = meta.Batch(sources, present=jnp.ones((4, 2), bool))
    >>> state, loss = jax.jit(meta.step, static_argnums=4)(key, state, batch, 1e-3, options)
    >>> print(f"{loss.total:.1f}")
    5.0
    """

    def objective(params: Params, key: PRNGKeyArray, share: Batch) -> tuple[Scalar, Loss]:
        value = loss(
            params, masked(key, share.sources, options.noise, options.source_noise), share, options
        )
        return value.total, value

    def differentiate(share: tuple[PRNGKeyArray, Batch]) -> Any:
        return jax.grad(objective, has_aux=True)(state.params, *share)

    count = math.gcd(len(batch.present), options.shares)
    parts = jax.tree.map(lambda rows: rows.reshape(count, -1, rows.shape[1]), batch)
    each = map_microbatches(differentiate, (jax.random.split(key, count), parts), axis_name)
    gradient, value = jax.tree.map(lambda leaves: sum(leaves) / count, each)
    direction, optimizer = _ADAM.update(gradient, state.optimizer)
    params = jax.tree.map(lambda p, d: p - learning_rate * d, state.params, direction)
    return State(params, optimizer), value


def epoch(
    key: PRNGKeyArray,
    state: State,
    data: Batch,
    batches: Int[Array, "steps batch"],
    learning_rate: float | Scalar,
    options: MetaOptions,
    *,
    axis_name: Hashable | None = None,
) -> tuple[State, Loss]:
    """Trains on many batches in one loop on the device.

    Args:
        key: Decides the masking.
        state: From `init`.
        data: All the words.
        batches: The rows of `data` for each step.
        learning_rate: The rate of every step.
        options: The method and its settings. Static under `jit`.
        axis_name: As for `step`.

    Returns:
        The new state, and the mean loss of the steps.

    >>> key, options = jax.random.key(0), jaxembed.MetaOptions(method="caeme", start="random")
    >>> sources = jnp.ones((4, 3)), jnp.ones((4, 2))
    >>> state = meta.init(key, sources, options)
    >>> batch = meta.Batch(sources, present=jnp.ones((4, 2), bool))
    >>> state, loss = meta.epoch(key, state, batch, jnp.array([[0, 1], [2, 3]]), 1e-3, options)
    >>> print(f"{loss.total:.1f}")
    5.0
    """

    def body(state: State, drawn: tuple[PRNGKeyArray, Array]) -> tuple[State, Loss]:
        batch = jax.tree.map(lambda array: jnp.take(array, drawn[1], axis=0, mode="clip"), data)
        return step(drawn[0], state, batch, learning_rate, options, axis_name=axis_name)

    state, losses = lax.scan(body, state, (jax.random.split(key, len(batches)), batches))
    return state, jax.tree.map(jnp.mean, losses)


def _model(sources: Sequence[Matrix], options: MetaOptions) -> Autoencoder:
    if not options.trains:
        raise InputError(f"the method must be one of {', '.join(_MODELS)}, not {options.method}")
    widths = tuple(rows.shape[-1] for rows in sources)
    return _MODELS[options.method](widths, options.dimension or max(widths), options.activation)


def _linear_start(
    model: Autoencoder, params: Params, inputs: Sequence[Matrix], targets: Sequence[Matrix]
) -> Params:
    """Sets the encoders to the principal axes and fits the decoders, which saves many epochs."""
    joined = jnp.concatenate(targets, axis=1)
    axes = linear.principal_axes(joined - joined.mean(axis=0))[:, : model.code_width]
    params = dict(params)
    for number, part in enumerate(split(axes, model.widths, axis=0)):
        if not isinstance(model, AAEME):  # Each code stands alone, so it must lose nothing.
            u, _, v = linalg.svd(part)
            part = linalg.matmul(u, v.T) * (_DAEME_CODE_SCALE if isinstance(model, DAEME) else 1)
        # Not `.at[].set`, which crashes JAX 0.11.2 on several devices when it covers every column.
        kernel = lax.dynamic_update_slice(params[f"encoders_{number}"]["kernel"], part, (0, 0))
        codes = linalg.matmul(targets[number], kernel)
        # Lifts the codes clear of a rectifier's bend.
        lift = 3 * codes.std() if "relu" in model.activation else 0
        params[f"encoders_{number}"] = {"kernel": kernel, "bias": lift - codes.mean(axis=0)}
    features = model.decoder_inputs(model.apply({"params": params}, inputs, method="codes"))  # type: ignore[arg-type]
    for number, (rows, target) in enumerate(zip(features, targets, strict=True)):
        centred = rows - rows.mean(axis=0)
        gram = affine.with_ridge(linalg.cross(centred, centred), 1e-3)
        cross = linalg.cross(centred, target)
        kernel, bias = affine.regression(gram, cross, rows.mean(axis=0), target.mean(axis=0))
        params[f"decoders_{number}"] = {"kernel": kernel, "bias": bias}
    return params

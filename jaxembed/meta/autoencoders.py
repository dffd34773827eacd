"""The autoencoders of Bollegala and Bao (2018), for any number of sources.

Source `i` has the code `h_i = activation(W_i x_i + b_i)`, and one linear decoder.
"""

import functools
from collections.abc import Callable, Sequence

import flax.linen as nn
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxembed.geometry import unit

# A row for each word. Sources, codes and reconstructions differ in width.
Matrix = Float[Array, "words _"]

ACTIVATIONS: dict[str, Callable[[Matrix], Matrix]] = {
    "relu": nn.relu,
    "leaky_relu": nn.leaky_relu,
    "tanh": nn.tanh,
    "sigmoid": nn.sigmoid,
    "linear": lambda rows: rows,
}
_dense = functools.partial(
    nn.Dense,
    kernel_init=nn.initializers.normal(0.01),  # As in the paper.
    precision=lax.Precision.HIGHEST,
)


class Autoencoder(nn.Module):
    """Compresses each source's vector of a word into a *code*, and rebuilds the sources from those.

    Attributes:
        widths: The width of each source.
        code_width: The width of each code.
        activation: The name of the encoders' activation function.
    """

    widths: tuple[int, ...]
    code_width: int
    activation: str = "relu"

    def setup(self) -> None:
        self.encoders = [_dense(self.code_width) for _ in self.widths]
        self.decoders = [_dense(width) for width in self.widths]

    def __call__(self, sources: Sequence[Matrix]) -> tuple[list[Matrix], list[Matrix]]:
        """Gives the sources' codes and their reconstructions."""
        codes = self.codes(sources)
        inputs = zip(self.decoders, self.decoder_inputs(codes), strict=True)
        return codes, [decoder(rows) for decoder, rows in inputs]

    def codes(self, sources: Sequence[Matrix]) -> list[Matrix]:
        """Gives each source's code."""
        inputs = zip(self.encoders, sources, strict=True)
        return [ACTIVATIONS[self.activation](encoder(rows)) for encoder, rows in inputs]

    def encode(self, sources: Sequence[Matrix]) -> Matrix:
        """Gives the meta-embeddings."""
        return self.combine(self.codes(sources))

    def combine(self, codes: list[Matrix]) -> Matrix:
        """Joins the codes into the meta-embedding."""
        return jnp.concatenate(codes, axis=-1)

    def decoder_inputs(self, codes: list[Matrix]) -> list[Matrix]:
        """Gives what each source is rebuilt from."""
        return [self.combine(codes)] * len(codes)


class DAEME(Autoencoder):
    """Decoupled: the codes side by side, each decoded alone. The loss also draws them together."""

    def decoder_inputs(self, codes: list[Matrix]) -> list[Matrix]:
        return codes


class CAEME(Autoencoder):
    """Concatenated: the codes side by side, from which every source is decoded."""


class AAEME(Autoencoder):
    """Averaged: the sum of the codes at length 1, from which every source is decoded."""

    def combine(self, codes: list[Matrix]) -> Matrix:
        return unit(sum(codes[1:], codes[0]))

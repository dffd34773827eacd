"""Skip-gram with negative sampling as pure functions, in hyperbolic or Euclidean space."""

from jaxembed.options.layout import Layout
from jaxembed.skipgram.batching import Blocks, batch_at, step_count, subsample
from jaxembed.skipgram.objective import Batch
from jaxembed.skipgram.trainer import Info, State, init, step, vectors

__all__ = [
    "Batch",
    "Blocks",
    "Info",
    "Layout",
    "State",
    "batch_at",
    "init",
    "step",
    "step_count",
    "subsample",
    "vectors",
]

"""Shrinks the radii of trained hyperbolic words towards their median.

In many dimensions, a word that is a little nearer the origin than the rest is near to all of them.
Rare words end up there by chance, and would then fill other words' lists of neighbours.
"""

from typing import Any

_SAMPLE_ROWS = 1024


def compute_stretch(spatial: Any, shrinkage: Any) -> Any:
    """Returns the factor that moves each row the fraction `shrinkage` towards the median norm.

    `spatial` is a JAX or NumPy matrix whose time columns are 0.
    """
    xp = spatial.__array_namespace__()
    norms = xp.linalg.norm(spatial, axis=1)
    sample = xp.sort(norms[:: -(-len(norms) // _SAMPLE_ROWS)])
    median = sample[len(sample) // 2]
    return (1 + shrinkage * (median / xp.where(norms > 0, norms, 1) - 1))[:, None]

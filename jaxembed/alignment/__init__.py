"""The steps of aligning two languages, as pure functions: fitting maps, and matching words."""

from jaxembed.alignment.closed_form import by_cca, by_isometry, by_rotation, strong_components
from jaxembed.alignment.matching import (
    held_out_scores,
    match_quality,
    mutual_neighbors,
)
from jaxembed.alignment.unsupervised import principal_directions, settle
from jaxembed.core.affine import Maps

__all__ = [
    "Maps",
    "by_cca",
    "by_isometry",
    "by_rotation",
    "held_out_scores",
    "match_quality",
    "mutual_neighbors",
    "principal_directions",
    "settle",
    "strong_components",
]

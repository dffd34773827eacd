"""Every setting, with its default, bounds and help written once. Flags derive from these."""

from jaxembed.options.align import AlignOptions
from jaxembed.options.base import GeometryName, Options
from jaxembed.options.convert import ConvertOptions
from jaxembed.options.embed import EmbedOptions
from jaxembed.options.evaluate import EvaluateOptions
from jaxembed.options.hierarchy import HierarchyOptions, IsAOptions, RelativeOptions
from jaxembed.options.load import ApplyOptions, LoadOptions
from jaxembed.options.meta import MetaOptions
from jaxembed.options.neighbors import AnalogyOptions, NeighborOptions
from jaxembed.options.plot import PlotOptions
from jaxembed.options.run import ClusterOptions, RunOptions
from jaxembed.options.skipgram import ModelOptions, SkipgramOptions
from jaxembed.options.subwords import SubwordOptions
from jaxembed.options.text import CorpusOptions, TextOptions
from jaxembed.options.translate import TranslateOptions

__all__ = [
    "AlignOptions",
    "AnalogyOptions",
    "ApplyOptions",
    "ClusterOptions",
    "ConvertOptions",
    "CorpusOptions",
    "EmbedOptions",
    "EvaluateOptions",
    "GeometryName",
    "HierarchyOptions",
    "IsAOptions",
    "LoadOptions",
    "MetaOptions",
    "ModelOptions",
    "NeighborOptions",
    "Options",
    "PlotOptions",
    "RelativeOptions",
    "RunOptions",
    "SkipgramOptions",
    "SubwordOptions",
    "TextOptions",
    "TranslateOptions",
]

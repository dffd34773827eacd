"""Settings for scoring vectors on benchmarks."""

from jaxembed.options.base import option, options_class
from jaxembed.options.hierarchy import HierarchyInputOptions
from jaxembed.options.load import COLUMNS_HELP, LoadOptions, header_option, known_only_option
from jaxembed.options.neighbors import variant_option
from jaxembed.options.translate import Retrieval, retrieval_option, spelling_option


@options_class
class EvaluateOptions(HierarchyInputOptions, LoadOptions):
    """How benchmarks are scored."""

    variant: int = variant_option()
    retrieval: Retrieval = retrieval_option()
    spelling: bool = spelling_option()
    columns: str | None = option(None, COLUMNS_HELP)
    header: bool | None = header_option("a dictionary, benchmark or hierarchy file")
    known_only: bool = known_only_option()

"""`jaxembed project_vectors_to_lang2`"""

from jaxembed.cli.flags import Flags
from jaxembed.options.load import COLUMNS_HELP, HEADER_HELP


def define(flags: Flags) -> None:
    flags.add("columns", str, COLUMNS_HELP)
    flags.add("header", bool, HEADER_HELP.format("the dictionary"))
    flags.add_arguments("L1 L2 ALIGN MATRIX OUT1 [OUT2]", 5, 6)


def run(flags: Flags) -> None:
    from jaxembed.workflows.align.original_cca import project_vectors_to_lang2

    first, second, pairs, matrix, first_output, *rest = flags.arguments
    project_vectors_to_lang2(
        first,
        second,
        pairs,
        matrix_output=matrix,
        first_output=first_output,
        second_output=rest[0] if rest else None,
        columns=flags["columns"],
        header=flags["header"],
    )

"""`jaxembed project_vectors`"""

from jaxembed.cli.flags import Flags
from jaxembed.errors import InputError
from jaxembed.options.load import COLUMNS_HELP, HEADER_HELP


def define(flags: Flags) -> None:
    flags.add("columns", str, COLUMNS_HELP)
    flags.add("header", bool, HEADER_HELP.format("the dictionary"))
    flags.add_arguments("L1 L2 ALIGN OUT RATIO", 5, 5)


def run(flags: Flags) -> None:
    first, second, pairs, output, text = flags.arguments
    try:
        ratio = float(text)
    except ValueError:
        raise InputError(f"RATIO must be a number such as 0.5, not {text!r}") from None
    from jaxembed.workflows.align.original_cca import project_vectors

    project_vectors(
        first, second, pairs, ratio, output=output, columns=flags["columns"], header=flags["header"]
    )

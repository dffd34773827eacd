"""`jaxembed analogy`"""

from jaxembed.cli import report
from jaxembed.cli.flags import Flags
from jaxembed.options import AnalogyOptions


def define(flags: Flags) -> None:
    flags.add_input("vectors", "The vector file to search.")
    flags.add_options(AnalogyOptions)
    report.define(flags)
    flags.add_arguments("A B C", 3, 3)


def run(flags: Flags) -> None:
    options, (a, b, c) = flags.options(AnalogyOptions), flags.arguments
    from jaxembed.workflows.query.functions import analogy

    report.show(flags, analogy(flags["vectors"], a, b, c, options))

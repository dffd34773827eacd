"""What `broader`, `narrower` and `is_a` share."""

from jaxembed.cli import report, words
from jaxembed.cli.flags import Flags
from jaxembed.options import RelativeOptions


def define_table(flags: Flags) -> None:
    """Adds the flags that say what to answer from."""
    flags.add_input(
        "vectors", "The file that hierarchy wrote. A .safetensors file gives exact answers."
    )
    flags.add("vectors_only", bool, "Ignore the stored edges, and answer from the vectors.", False)


def define(flags: Flags) -> None:
    """Adds the flags of `broader` or `narrower`."""
    define_table(flags)
    flags.add_options(RelativeOptions)
    report.define(flags)
    words.define(flags)


def run(flags: Flags, *, upward: bool) -> None:
    """Prints the broader or the narrower terms."""
    options, asked = flags.options(RelativeOptions), words.given(flags)
    from jaxembed.workflows.inputs import open_table
    from jaxembed.workflows.query.relatives import broader, narrower

    table = open_table(flags["vectors"], options)
    query = broader if upward else narrower
    found = query(table, words.known(table, asked), options, vectors_only=flags["vectors_only"])
    report.show(flags, words.for_all(found, asked, table))

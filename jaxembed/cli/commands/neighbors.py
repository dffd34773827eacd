"""`jaxembed neighbors`"""

from jaxembed.cli import report, words
from jaxembed.cli.flags import Flags
from jaxembed.options import NeighborOptions


def define(flags: Flags) -> None:
    flags.add_input("vectors", "The vector file to search.")
    flags.add_options(NeighborOptions)
    report.define(flags)
    words.define(flags)


def run(flags: Flags) -> None:
    options, asked = flags.options(NeighborOptions), words.given(flags)
    from jaxembed.workflows.query.lookup import Lookup

    lookup = Lookup(flags["vectors"], options)
    found = lookup.neighbors(words.known(lookup.table, asked), options.top)
    report.show(flags, words.for_all(found, asked, lookup.table))

"""`jaxembed apply`"""

from jaxembed.cli.flags import Flags
from jaxembed.options import ApplyOptions


def define(flags: Flags) -> None:
    flags.add_input("map", "The map that align wrote, or the encoder that meta wrote.")
    flags.add(
        "input",
        list,
        "The vectors to map. For an encoder, repeat for each source, in order.",
        required=True,
    )
    flags.add(
        "output", str, "The vector file to write; its suffix names the format.", required=True
    )
    flags.add(
        "side",
        str,
        "The input's language in the map: source or target, or source1 and so on.",
        "source",
    )
    flags.add_options(ApplyOptions)


def run(flags: Flags) -> None:
    options = flags.options(ApplyOptions)
    from jaxembed.workflows.apply import apply

    apply(flags["map"], flags["input"], options, side=flags["side"], output=flags["output"])

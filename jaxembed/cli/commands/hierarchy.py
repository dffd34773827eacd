"""`jaxembed hierarchy`"""

from jaxembed.cli.flags import Flags
from jaxembed.options import HierarchyOptions


def define(flags: Flags) -> None:
    flags.add_input("input", "A file with a child and its parent, or any ancestor, on each line.")
    flags.add(
        "output",
        str,
        "The vector file to write, or a prefix for both a .safetensors and a .vec file. Only "
        ".safetensors keeps the edges, from which queries are exact.",
        required=True,
    )
    flags.add_options(HierarchyOptions)
    flags.add("progress", bool, "Draw a progress bar; --noprogress hides it.", True)


def run(flags: Flags) -> None:
    options = flags.options(HierarchyOptions)
    from jaxembed.workflows.hierarchy import embed_hierarchy

    embed_hierarchy(flags["input"], options, output=flags["output"], progress=flags["progress"])

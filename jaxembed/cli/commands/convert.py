"""`jaxembed convert`"""

import logging

from jaxembed.cli.flags import Flags
from jaxembed.options import ConvertOptions
from jaxembed.options.load import HEADER_HELP

_log = logging.getLogger(__name__)


def define(flags: Flags) -> None:
    flags.add_input("input", "The vector file to read.")
    flags.add(
        "output", str, "The .vec, .txt, .csv, .bin or .safetensors file to write.", required=True
    )
    flags.add_input(
        "word_list",
        "For an input of bare numbers, a file with a word on each line.",
        required=False,
    )
    flags.add("header", bool, HEADER_HELP.format("a text file"))
    flags.add_options(ConvertOptions)


def run(flags: Flags) -> None:
    options = flags.options(ConvertOptions)
    from jaxembed.workflows.convert import convert

    table = convert(
        flags["input"],
        flags["output"],
        options,
        word_list=flags["word_list"],
        header=flags["header"],
    )
    _log.info("wrote %s: %r", flags["output"], table)

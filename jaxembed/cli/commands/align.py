"""`jaxembed align`"""

from jaxembed.cli import report
from jaxembed.cli.flags import Flags
from jaxembed.options import AlignOptions


def define(flags: Flags) -> None:
    flags.add(
        "source",
        list,
        "The vectors of the language to map. Repeat to map several into the target's space.",
        required=True,
    )
    flags.add_input("target", "The vectors of the other language.")
    flags.add(
        "dictionary",
        list,
        "A file of words and their translations, one for each source. "
        "By default, words that are spelt alike stand in, or else the vectors alone.",
    )
    flags.add("test_dictionary", list, "Such a file to score the result on, one for each source.")
    flags.add(
        "output",
        str,
        "The prefix of the files to write: OUT gives OUT.source.vec, OUT.target.vec and "
        "OUT.map.safetensors. OUT.bin gives OUT.source.bin, and so on.",
        required=True,
    )
    flags.add_options(AlignOptions)
    flags.add("progress", bool, "Draw progress bars; --noprogress hides them.", True)
    report.define(flags)


def run(flags: Flags) -> None:
    options = flags.options(AlignOptions)
    from jaxembed.workflows.align.languages import align_many

    results = align_many(
        flags["source"],
        flags["target"],
        flags["dictionary"],
        options,
        test_pairs=flags["test_dictionary"],
        output=flags["output"],
        progress=flags["progress"],
    )
    reports = [result.report for result in results]
    as_json = [each._asdict() | {"held_out_precision": each.held_out_precision} for each in reports]
    report.show(flags, "\n".join(map(str, reports)), as_json)

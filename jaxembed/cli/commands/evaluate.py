"""`jaxembed evaluate`"""

from jaxembed.cli import report
from jaxembed.cli.flags import Flags
from jaxembed.options import EvaluateOptions


def define(flags: Flags) -> None:
    flags.add(
        "vectors",
        list,
        "The vector file to score. Repeat to compare several on the same items.",
        required=True,
    )
    flags.add(
        "similarity",
        list,
        "A file of two words and a rating per line, a folder of them, or ws353, simlex999 or men, "
        "which are downloaded once. Repeat for several.",
    )
    flags.add("analogy", list, "A file of four words per line, a folder of them, or google.")
    flags.add_input(
        "translation",
        "A test dictionary, from the vectors' language to the target's.",
        required=False,
    )
    flags.add(
        "target", list, "The other language's aligned vectors: one file, or one for each --vectors."
    )
    flags.add_input(
        "hierarchy", "A file of a child and its parent per line, to rank.", required=False
    )
    flags.add_input(
        "known_pairs",
        "The pairs that were trained on, if those of --hierarchy were held out. The ancestors that "
        "they imply do not count as wrong. By default a native file's edges.",
        required=False,
    )
    flags.add(
        "hypernymy",
        list,
        "A file of two words and a rating of how far the first is a kind of the second, such as "
        "HyperLex.",
    )
    flags.add_options(EvaluateOptions)
    report.define(flags)


def run(flags: Flags) -> None:
    options, names = flags.options(EvaluateOptions), flags["vectors"]
    from jaxembed.workflows.evaluate.compare import evaluate
    from jaxembed.workflows.evaluate.scores import Evaluation

    benchmarks = {kind: flags[kind] for kind in Evaluation._fields}
    result = evaluate(
        names, options, **benchmarks, targets=flags["target"], known_pairs=flags["known_pairs"]
    )
    report.show(flags, result, {kind: each for kind, each in result._asdict().items() if each})

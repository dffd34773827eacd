"""`jaxembed is_a`"""

import logging
import math
from typing import TYPE_CHECKING, Any

from jaxembed.cli import relatives, report, words
from jaxembed.cli.flags import Flags
from jaxembed.errors import InputError
from jaxembed.host.printing import counted, in_columns
from jaxembed.options import IsAOptions

if TYPE_CHECKING:
    from jaxembed.host.embeddings import Embeddings

_log = logging.getLogger(__name__)

_ANSWER_TEXT = {True: "yes", False: "no", None: "(no vector)"}
_NO_ANSWER = {"answer": None, "is_a": math.nan, "vector_score": math.nan, "exact": False}


def define(flags: Flags) -> None:
    relatives.define_table(flags)
    flags.add_input(
        "pairs", "A file with a NARROW and a BROAD term on each line, to answer.", required=False
    )
    flags.add_options(IsAOptions)
    report.define(flags)
    flags.add_arguments("NARROW BROAD, or --pairs FILE", 0, 2)


def run(flags: Flags) -> None:
    options, path = flags.options(IsAOptions), flags["pairs"]
    if len(flags.arguments) != (0 if path else 2):
        raise InputError(
            f"expected either NARROW BROAD or --pairs FILE; got {'--pairs and ' if path else ''}"
            f"{counted(len(flags.arguments), 'argument')}"
        )
    from jaxembed.io.wordlists import given
    from jaxembed.workflows.query.relatives import open_hierarchy

    if not path:
        options.refuse_unused(["columns", "header"], "without --pairs")
        table, (narrow, broad) = open_hierarchy(flags["vectors"], options), flags.arguments
        (result,) = _answer_pairs(table, [(narrow, broad)], flags).values()
        report.show(
            flags, f"{_ANSWER_TEXT[result['answer']]}  {result['vector_score']:.4f}", result
        )
        return
    kind = given.PAIRS._replace(description="a narrow and a broad term")
    pair_file = given.opened(path, kind, options.columns, header=options.header)
    table = open_hierarchy(flags["vectors"], options)
    pairs = pair_file.entries([table])
    known_words = set(words.known(table, [word for pair in pairs for word in pair]))
    answered = _answer_pairs(table, list(filter(known_words.issuperset, pairs)), flags)
    results = [{"narrow": a, "broad": b} | answered.get((a, b), _NO_ANSWER) for a, b in pairs]
    lines = (
        [r["narrow"], r["broad"], _ANSWER_TEXT[r["answer"]], r["vector_score"]] for r in results
    )
    text = (
        None if flags["json"] else in_columns([["narrow", "broad", "is_a", "vector_score"], *lines])
    )
    report.show(flags, text, results)


def _answer_pairs(
    table: "Embeddings", pairs: list[tuple[str, str]], flags: Flags
) -> dict[tuple[str, str], dict[str, Any]]:
    """Returns the JSON fields of each pair. Every term must have a vector."""
    from jaxembed.workflows.query.pairs import look_up_pairs
    from jaxembed.workflows.query.relatives import answer_pairs

    word_pairs = look_up_pairs(table, [pair[0] for pair in pairs], [pair[1] for pair in pairs])
    result = answer_pairs(table, word_pairs, vectors_only=flags["vectors_only"])
    if overruled_count := (result.answers != (result.vector_scores > 0)).sum():
        _log.info("the stored edges overrule the vectors on %s", counted(overruled_count, "pair"))
    columns = result.answers.tolist(), result.scores.tolist(), result.vector_scores.tolist()
    return {
        pair: {
            "answer": answer,
            "is_a": score,
            "vector_score": vector_score,
            "exact": result.is_exact,
        }
        for pair, answer, score, vector_score in zip(pairs, *columns, strict=True)
    }

"""Shows each method on data that needs no download."""

import builtins
from typing import NamedTuple

from jaxembed.host.embeddings import Embeddings
from jaxembed.host.printing import in_columns, shown_as_printed
from jaxembed.io import docstrings
from jaxembed.workflows.align.languages import align
from jaxembed.workflows.combine.tables import combine
from jaxembed.workflows.convert import convert
from jaxembed.workflows.evaluate.compare import evaluate_translation
from jaxembed.workflows.evaluate.scores import TranslationScore
from jaxembed.workflows.hierarchy import embed_hierarchy
from jaxembed.workflows.query.functions import find_neighbors
from jaxembed.workflows.query.relatives import broader
from jaxembed.workflows.query.results import Matches
from jaxembed.workflows.train.skipgram import train_skipgram

_QUERIES = ["file", "socket", "thread", "integer", "exception", "directory", "unicode", "year"]
_EXCEPTIONS = ["KeyError", "BrokenPipeError", "UnicodeDecodeError", "ExceptionGroup", "SystemExit"]
_NEIGHBORS, _EPOCHS = 6, 20
_PAIRS, _TEST_PAIRS = 200, 500


@shown_as_printed
class Demo(NamedTuple):
    """What the demo found.

    Attributes:
        embeddings: The vectors of the first skip-gram run.
        neighbors: Some words' nearest words in them.
        before_alignment: How well its words find themselves in a second run's space.
        after_alignment: The same, once the two are aligned.
        meta_neighbors: The same words' nearest words in a meta-embedding of both runs.
        broader: What some of Python's exceptions are a kind of, by the vectors of their hierarchy.
    """

    embeddings: Embeddings
    neighbors: dict[str, list[str]]
    before_alignment: TranslationScore
    after_alignment: TranslationScore
    meta_neighbors: dict[str, list[str]]
    broader: dict[str, list[str]]

    def __str__(self) -> str:
        before, after = self.before_alignment, self.after_alignment
        parts = [
            f"1. Skip-gram on Python's documentation strings: {self.embeddings!r}",
            _listing(self.neighbors, "nearest by hyperbolic distance"),
            f"2. CCA with a second run, in tangent coordinates. Of {after.found} words kept out of "
            f"the dictionary,\n   {before.precision[1]:.0%} find their twin before it and "
            f"{after.precision[1]:.0%} after.",
            "3. An AAEME meta-embedding of the two runs:",
            _listing(self.meta_neighbors, "nearest by cosine"),
            "4. The hierarchy of Python's exception classes, read back from its vectors:",
            _listing(self.broader, "is a kind of"),
        ]
        return "\n\n".join(parts)


def demo(*, progress: bool = True) -> Demo:
    """Trains twice on Python's documentation strings, then aligns the runs and combines them.

    It also embeds the hierarchy of Python's exception classes.

    Args:
        progress: Whether to draw progress bars on stderr.

    Returns:
        What it found, ready to print.

    >>> print(jaxembed.demo())  # doctest: +SKIP
    """
    text = list(docstrings.paragraphs())
    runs = [
        train_skipgram(text, dimension=32, epochs=_EPOCHS, seed=n, progress=progress)
        for n in (1, 2)
    ]
    pairs = [(word, word) for word in runs[0].words[: _PAIRS + _TEST_PAIRS]]
    flat = [convert(run, model="tangent") for run in runs]
    aligned = align(flat[0], flat[1], pairs[:_PAIRS], method="cca")
    before, after = (evaluate_translation(x[0], x[1], pairs[_PAIRS:]) for x in (flat, aligned))
    combined = combine(runs, method="aaeme", epochs=3)
    exceptions = embed_hierarchy(_exception_classes(), dimension=6, progress=progress)
    kinds = _words(broader(exceptions, _EXCEPTIONS))
    return Demo(runs[0], _neighbors(runs[0]), before, after, _neighbors(combined.embeddings), kinds)


def _exception_classes() -> dict[str, list[str]]:
    classes = (each for each in vars(builtins).values() if isinstance(each, type))
    return {
        each.__name__: [base.__name__ for base in each.__bases__ if base is not object]
        for each in classes
        if issubclass(each, BaseException)
    }


def _neighbors(table: Embeddings) -> dict[str, list[str]]:
    return _words(find_neighbors(table, [w for w in _QUERIES if w in table], top=_NEIGHBORS))


def _words(found: Matches) -> dict[str, list[str]]:
    return {str(word): [each.word for each in answers] for word, answers in found.items()}


def _listing(found: dict[str, list[str]], heading: str) -> str:
    lines = ([word, ", ".join(answers)] for word, answers in found.items())
    return in_columns([["word", heading], *lines])

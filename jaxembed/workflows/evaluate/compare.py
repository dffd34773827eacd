"""Scores tables on benchmarks. Several are compared on the items that all of them cover."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from jaxembed.errors import InputError, named
from jaxembed.io import files
from jaxembed.io.taxonomies.reading import Hierarchy, read_taxonomy
from jaxembed.io.vectors.loading import Vectors, name_of, several
from jaxembed.io.wordlists import benchmarks, given
from jaxembed.io.wordlists.given import Benchmarks, Dictionary
from jaxembed.options import EvaluateOptions, TranslateOptions
from jaxembed.workflows.evaluate.analogies import score_analogies
from jaxembed.workflows.evaluate.hierarchies import score_hierarchy, score_hypernymy
from jaxembed.workflows.evaluate.scores import (
    AnalogyReport,
    Evaluation,
    SimilarityReport,
    TranslationScore,
)
from jaxembed.workflows.evaluate.similarity import score_pairs
from jaxembed.workflows.evaluate.translation import score_translations
from jaxembed.workflows.inputs import open_table


def evaluate(
    tables: Vectors | Iterable[Vectors],
    options: EvaluateOptions | None = None,
    *,
    similarity: Benchmarks | None = None,
    analogy: Benchmarks | None = None,
    translation: Dictionary | None = None,
    targets: Vectors | Iterable[Vectors] | None = None,
    hierarchy: Hierarchy | None = None,
    known_pairs: Hierarchy | None = None,
    hypernymy: Benchmarks | None = None,
    **settings: Any,
) -> Evaluation:
    """Scores one or more tables on benchmarks, each in its own geometry.

    Args:
        tables: One table or several, as for `load`.
        options: How they are read, and how analogies and translations are found.
        similarity: As for `evaluate_similarity`.
        analogy: As for `evaluate_analogy`.
        translation: A test dictionary from the tables' language to the targets', as for `align`.
        targets: The aligned table of the other language: one, or one for each of `tables`.
        hierarchy: Children and their parents, as for `read_hierarchy`.
        known_pairs: The pairs that were trained on, if those of `hierarchy` were held out. Their
            nodes are ranked too, and the ancestors that they imply do not count as wrong. By
            default the tables' own edges, if any, are filtered out.
        hypernymy: Ratings of how far a word is a kind of another, such as HyperLex, in any form
            that `similarity` takes.
        **settings: Any field of `EvaluateOptions`, such as `limit=30_000`.

    Returns:
        For each kind of benchmark, each table's scores on the items that all tables cover. On the
        last two kinds, vectors from text are followed by a baseline from their counts alone.

    >>> table = jaxembed.Embeddings(["cat", "dog", "car"], [[1, 0], [0.8, 0.6], [0, 1]])
    >>> print(jaxembed.evaluate(table, similarity=[("cat", "dog", 9), ("cat", "car", 1)]))
    similarity   pairs found  table 1
    benchmark 1  2 of 2       1.0000 (1.000 to 1.000)
    """
    options = EvaluateOptions.of(options, **settings)
    sources, others = several(tables), several(targets)
    files.check_inputs(files.paths_among(*sources, *others))
    rated = given.find(similarity, benchmarks.SIMILARITY)
    asked = given.find(analogy, benchmarks.ANALOGY)
    graded = given.find(hypernymy, {})
    vectors = named("tables", flag="vectors")
    if not (
        sources and (rated or asked or graded or translation is not None or hierarchy is not None)
    ):
        kinds = ", ".join(map(named, Evaluation._fields))
        raise InputError(f"give {vectors}, and one of {kinds}")
    if len(others) not in ((0,) if translation is None else (1, len(sources))):
        target = named("targets", flag="target")
        raise InputError(
            f"{named('translation')} goes with one {target}, or one for each {vectors}"
        )
    if known_pairs is not None and hierarchy is None:
        raise InputError(
            f"{named('known_pairs')} would have no effect without {named('hierarchy')}"
        )
    options.refuse_unused(["variant"] * (not asked), f"without {named('analogy')}")
    options.refuse_unused(
        ["retrieval", "spelling"] * (not others), f"without {named('translation')}"
    )
    rated, graded = (
        {
            n: given.opened(b, given.RATINGS, options.columns, n, header=options.header)
            for n, b in each.items()
        }
        for each in (rated, graded)
    )
    taxonomy, known = (
        None if pairs is None else read_taxonomy(pairs, options)
        for pairs in (hierarchy, known_pairs)
    )
    asked = {
        n: given.opened(b, given.QUESTIONS, options.columns, n, header=options.header)
        for n, b in asked.items()
    }
    test = (
        given.opened(translation, given.PAIRS, options.columns, header=options.header)
        if others
        else None
    )
    names = [name_of(table, number) for number, table in enumerate(sources, 1)]
    loaded, aligned = ([open_table(t, options) for t in each] for each in (sources, others))
    if options.known_only:
        loaded = [dataclasses.replace(table, subwords=None) for table in loaded]
    rated = {name: benchmark.entries(loaded) for name, benchmark in rated.items()}
    graded = {name: benchmark.entries(loaded) for name, benchmark in graded.items()}
    sections = {
        f"{name}: {title}" if len(asked) > 1 and title else title or name: questions
        for name, benchmark in asked.items()
        for title, questions in benchmark.sections(loaded).items()
    }
    pairs = test and (test.entries(loaded + aligned), test.name)
    languages = list(zip(loaded, aligned * len(loaded), strict=False))
    return Evaluation(
        score_pairs(loaded, names, rated) if rated else [],
        score_analogies(loaded, names, sections, options.variant) if sections else [],
        score_translations(languages, names, pairs, options.retrieval, options.spelling)
        if pairs
        else [],
        score_hierarchy(loaded, names, taxonomy, known) if taxonomy else [],
        score_hypernymy(loaded, names, graded) if graded else [],
    )


def evaluate_similarity(
    vectors: Vectors,
    similarity: Benchmarks,
    options: EvaluateOptions | None = None,
    **settings: Any,
) -> SimilarityReport:
    """Scores how well a table's similarities agree with people's ratings of pairs of words.

    Args:
        vectors: A table, as for `load`.
        similarity: Files of rated pairs or folders of them; `ws353`, `simlex999` or `men`, which
            are downloaded once; rows or a frame of two words and a rating; a dict from pairs to
            ratings; or a dict from names to any of these.
        options: How to read the table.
        **settings: Any field of `EvaluateOptions`.

    Returns:
        Spearman's correlation on each benchmark, with its coverage, and their means.

    >>> table = jaxembed.Embeddings(["cat", "dog", "car"], [[1, 0], [0.8, 0.6], [0, 1]])
    >>> jaxembed.evaluate_similarity(table, {("cat", "dog"): 9, ("cat", "car"): 1}).mean
    1.0
    """
    return evaluate([vectors], options, similarity=similarity, **settings).similarity[0]


def evaluate_analogy(
    vectors: Vectors, analogy: Benchmarks, options: EvaluateOptions | None = None, **settings: Any
) -> AnalogyReport:
    """Scores how many questions "a is to b as c is to d" a table answers with `d`.

    Args:
        vectors: A table, as for `load`.
        analogy: Files of questions or folders of them; `google`, which is downloaded once; rows or
            a frame of four words; or a dict from the names of sections to any of these.
        options: How to read the table, and how to solve analogies.
        **settings: Any field of `EvaluateOptions`.

    Returns:
        The accuracy in each section and over all, with its coverage.

    >>> words = ["man", "king", "woman", "queen"]
    >>> table = jaxembed.Embeddings(words, [[1, 0, 0], [1, 0, 1], [0, 1, 0], [0, 1, 1]])
    >>> jaxembed.evaluate_analogy(table, {"royalty": [words]}).total.accuracy
    1.0
    """
    return evaluate([vectors], options, analogy=analogy, **settings).analogy[0]


def evaluate_translation(
    source: Vectors,
    target: Vectors,
    pairs: Dictionary,
    options: TranslateOptions | EvaluateOptions | None = None,
    **settings: Any,
) -> TranslationScore:
    """Scores how well two aligned tables translate the words of a test dictionary.

    Args:
        source: The table of the dictionary's first language.
        target: The table of its second. All of it is searched.
        pairs: The dictionary, as for `align`.
        options: How to read the tables, and how to rank translations.
        **settings: Any field of `EvaluateOptions`, such as `retrieval="nearest"`.

    Returns:
        The precision at 1, 5 and 10, with its coverage.

    >>> english = jaxembed.Embeddings(["cat", "dog"], [[1, 0], [0, 1]])
    >>> german = jaxembed.Embeddings(["hund", "katze"], [[0, 1], [1, 0]])
    >>> jaxembed.evaluate_translation(english, german, {"cat": "katze"}).precision
    {1: 1.0, 5: 1.0, 10: 1.0}
    """
    if isinstance(options, TranslateOptions):
        shared = EvaluateOptions.names()
        options = EvaluateOptions(**{n: v for n, v in options.given.items() if n in shared})
    scores = evaluate([source], options, translation=pairs, targets=[target], **settings)
    return scores.translation[0]

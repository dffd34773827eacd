"""From tables and dictionaries to one shared space, a score and a map."""

import logging
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from jaxembed.alignment import Maps
from jaxembed.errors import InputError, named
from jaxembed.host import dictionary
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.samples import Sample
from jaxembed.host.space import Space
from jaxembed.io import files, native, outputs
from jaxembed.io.vectors import saving
from jaxembed.io.vectors.loading import Vectors, name_of, several
from jaxembed.io.vectors.names import OutputName
from jaxembed.io.wordlists.given import PAIRS, Dictionary, WordList, opened
from jaxembed.options import AlignOptions
from jaxembed.workflows.align import maps
from jaxembed.workflows.align.report import Alignment, AlignReport
from jaxembed.workflows.align.selection import Selector, has_too_few_words
from jaxembed.workflows.evaluate.translation import Questions, as_questions, score_questions
from jaxembed.workflows.inputs import open_table
from jaxembed.workflows.runtime import repeatable
from jaxembed.workflows.runtime.progress import wanted
from jaxembed.workflows.unsaved import warn_of_unsaved_attributes

_log = logging.getLogger(__name__)


class _Task(NamedTuple):
    pairs: dictionary.RowPairs
    dropped: int
    trusted: bool
    questions: Questions | None


def align(
    source: Vectors,
    target: Vectors,
    pairs: Dictionary | None = None,
    options: AlignOptions | None = None,
    *,
    test_pairs: Dictionary | None = None,
    output: files.PathLike | None = None,
    progress: bool = True,
    **settings: Any,
) -> Alignment:
    """Maps two languages' vectors into one space, in which translations lie close together.

    Args:
        source: One language's table, as for `load`, with frequent words first.
        target: The other language's.
        pairs: A dictionary from source to target: a file, rows or a frame of two words, or a dict
            from each word to its translation or translations. Without it, words spelt alike stand
            in, or else the vectors alone.
        options: The method and its settings.
        test_pairs: A dictionary to score the result on.
        output: A prefix for `.source.vec`, `.target.vec` and `.map.safetensors`.
        progress: Whether to draw progress bars on stderr.
        **settings: Any field of `AlignOptions`, such as `method="cca"`.

    Returns:
        Both tables in the shared space, the map, and a report. A map that is no better than its
        null baselines is an error, unless `force` is set.

    >>> rows = np.random.default_rng(0).normal(size=(99, 4))
    >>> english = jaxembed.Embeddings([f"en{n}" for n in range(99)], rows)
    >>> german = jaxembed.Embeddings([f"de{n}" for n in range(99)], -rows)
    >>> pairs = {f"en{n}": f"de{n}" for n in range(90)}
    >>> result = jaxembed.align(english, german, pairs, method="cca")
    >>> jaxembed.translate(result.source, result.target, "en95")["en95"][0].word
    'de95'
    """
    options = AlignOptions.of(options, **settings)
    return align_many(
        [source],
        target,
        [pairs],
        options,
        test_pairs=[test_pairs],
        output=output,
        progress=progress,
    )[0]


@repeatable.serial_lapack()
def align_many(
    sources: Iterable[Vectors],
    target: Vectors,
    pairs: Sequence[Dictionary | None] | None = None,
    options: AlignOptions | None = None,
    *,
    test_pairs: Sequence[Dictionary | None] | None = None,
    output: files.PathLike | None = None,
    progress: bool = True,
    **settings: Any,
) -> list[Alignment]:
    """Maps several languages into the space of one target, which stays as it is.

    Args:
        sources: The languages' tables.
        target: The target language's.
        pairs: A dictionary for each source, as for `align`.
        options: The method and its settings.
        test_pairs: A dictionary for each source, to score the result on.
        output: A prefix for `.source1.vec` and so on, `.target.vec` and `.map.safetensors`.
        progress: Whether to draw progress bars on stderr.
        **settings: Any field of `AlignOptions`.

    Returns:
        An alignment for each source. They have the same target and map.

    >>> table = jaxembed.Embeddings(range(99), np.random.default_rng(0).normal(size=(99, 4)))
    >>> jaxembed.align_many([table, table], table, method="procrustes")[0].map
    Map(source1 and source2 and target to euclidean rows of 4)
    """
    options, sources = AlignOptions.of(options, **settings), several(sources)
    options = options.replace(keep_target=options.keep_target or len(sources) > 1)
    pairs, test_pairs = (given or [None] * len(sources) for given in (pairs, test_pairs))
    if not 0 < len(sources) == len(pairs) == len(test_pairs):
        each = named("pairs", flag="dictionary"), named("test_pairs", flag="test_dictionary")
        raise InputError(f"{' and '.join(each)} each take one dictionary for every source, or none")
    if all(each is None for each in [*pairs, *test_pairs]):
        options.refuse_unused(["columns", "header"], "without a dictionary")
    sides = [f"source{n + 1}" for n in range(len(sources))] if len(sources) > 1 else ["source"]
    paths = {} if output is None else _output_paths(output, sides)
    outputs.check_paths(paths.values(), [*sources, target, *pairs, *test_pairs])

    dictionaries = [
        [d if d is None else opened(d, PAIRS, options.columns, header=options.header) for d in each]
        for each in (pairs, test_pairs)
    ]
    tables = {
        side: open_table(table, options)
        for side, table in zip([*sides, "target"], [*sources, target], strict=True)
    }
    for side in tables if paths else ():
        saving.check_words(tables[side].words, paths[side])
    tasks = {
        side: _prepare(tables[side], tables["target"], training, test, options)
        for side, training, test in zip(sides, *dictionaries, strict=True)
    }

    fitted, reports = {}, {}
    for number, (side, source) in enumerate(zip(sides, sources, strict=True), 1):
        name, task = name_of(source, number), tasks[side]
        fitted[side], reports[side] = _fit(
            tables[side], tables["target"], task, name, options, progress
        )
    first = fitted[sides[0]]
    saved = maps.Map(
        tables["target"].space._replace(width=len(first.source.offset)),
        {side: each.source for side, each in fitted.items()} | {"target": first.target},
        {side: r.correlations for side, r in reports.items() if r.correlations is not None},
        {side: Sample.of(table) for side, table in tables.items()},
    )
    for side in tables:  # One at a time, so that each original can be freed.
        tables[side] = maps.project(tables[side], saved.projections[side])
    with ThreadPoolExecutor(1, initializer=wanted.set, initargs=(progress,)) as scorer:
        results = [Alignment(tables[s], tables["target"], saved, reports[s]) for s in sides]
        tested = scorer.map(_tested, results, tasks.values())  # While writing.
        if paths:
            for side, table in tables.items():
                warn_of_unsaved_attributes(table, paths[side])
            writers = {paths[side]: saving.writer(tables[side], paths[side]) for side in tables}
            outputs.write_files(writers | {paths["map"]: native.writer(maps.to_stored(saved))})
        return list(tested)


def _output_paths(output: files.PathLike, sides: list[str]) -> dict[str, files.PathLike]:
    name = OutputName.of(output, ".vec")
    return {"map": name.native("map"), **{s: name.vectors(f".{s}") for s in [*sides, "target"]}}


def _prepare(
    source: Embeddings,
    target: Embeddings,
    training: WordList | None,
    test: WordList | None,
    options: AlignOptions,
) -> _Task:
    _check_spaces(source.space, target.space, options)
    dictionary.check_widths(*(both := (source, target)))
    for table in both:
        table.refuse_deep(f"a map; convert them with {named('model', 'tangent')}")
    if training is None:
        pairs, dropped = dictionary.identical_words(source, target), 0
    else:
        pairs, dropped = dictionary.match(training.entries(both), *both, training.name)
    if has_too_few_words(pairs) and (training or not options.starts):
        found = "pairs have vectors" if training else "words are spelt alike"
        raise InputError(
            f"only {len(pairs)} {found}; give more words in {named('pairs', flag='dictionary')}"
        )
    if options.ridge == 0 and training:
        dictionary.check_enough_for_cca(len(pairs), source, target)
    questions = None if test is None else as_questions((test.entries(both), test.name), *both)
    return _Task(pairs, dropped, training is not None, questions)


def _check_spaces(source: Space, target: Space, options: AlignOptions) -> None:
    if source.geometry == target.geometry == "euclidean":
        return
    if source._replace(width=0) != target._replace(width=0) or source.width > target.width:
        raise InputError(f"no isometry takes the source's {source} to the target's {target}")
    if options.method in ("cca", "rcsls") or options.shapes_cca:
        raise InputError(
            f"hyperbolic spaces are aligned by an isometry; use {named('method', 'procrustes')}"
        )


def _fit(
    source: Embeddings,
    target: Embeddings,
    task: _Task,
    name: str,
    options: AlignOptions,
    progress: bool,
) -> tuple[Maps, AlignReport]:
    """Measures the method, and unless it has failed, fits it."""
    selector = Selector((source, target), task.pairs, task.trusted, name, options, progress)
    selection = selector.select_recipe()
    if selection.failure:
        failure = f"{name}: the alignment failed: {selection.failure}"
        if not options.force:
            raise InputError(f"{failure}. {named('force', True)} keeps the result anyway")
        _log.warning("%s", failure)
    fit = selection.recipe.fit()
    return fit.maps, AlignReport(
        used=selection.pair_count,
        dropped=task.dropped,
        learned=fit.learned,
        settings=fit.settings,
        correlations=fit.correlations,
        held_out=selection.held_out,
        test=None,
        test_overlap=None,
        source=name,
        search=selection.search,
        lead=selection.lead,
    )


def _tested(result: Alignment, task: _Task) -> Alignment:
    """Adds the score on any test dictionary."""
    if not task.questions:
        return result
    overlap = len(np.intersect1d(task.questions.pairs[:, 0], task.pairs[:, 0]))
    test = score_questions(result.source, result.target, task.questions, result.report.source)
    return result._replace(report=result.report._replace(test=test, test_overlap=overlap))

"""Hierarchies: WordNet beside gensim, awkward shapes, growth with size, and the queries' speed."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from absl import app, flags
from harness import JAXEMBED, make_tables, median_run, random_pairs, run

import jaxembed
from jaxembed.host import ranks

_NOUNS = flags.DEFINE_string("nouns", None, "WordNet's nouns, closed.", required=True)
_MAMMALS = flags.DEFINE_string("mammals", None, "Its mammals, closed.", required=True)
_HYPERLEX = flags.DEFINE_string("hyperlex", None, "HyperLex's ratings.", required=True)
_TEXT = flags.DEFINE_string("text_vectors", None, "A native file from skipgram.", required=True)
_GENSIM = flags.DEFINE_string("gensim_python", None, "A Python that has gensim.")
_EPOCHS = flags.DEFINE_integer("gensim_epochs", 3, "On the nouns.")
_PARTS = flags.DEFINE_list("parts", "wordnet,shapes,is_a,uses", "The tables to make.")

_POINCARE = """
import sys
from gensim.models.poincare import PoincareModel, PoincareRelations
model = PoincareModel(PoincareRelations(sys.argv[1], delimiter="\\t"), int(sys.argv[3]), burn_in=0)
model.train(int(sys.argv[4]))
model.kv.save_word2vec_format(sys.argv[2])
"""

Rows = Iterator[Sequence[object]]


def scores(vectors: jaxembed.Vectors, pairs: str | Path) -> tuple[str, float]:
    score = jaxembed.evaluate(vectors, hierarchy=pairs).hierarchy[0]
    return f"{score.mean_rank:,.2f}", score.mean_average_precision


def embedded(pairs: str | Path, output: Path, *extra: object, repeats: int = 1) -> list[object]:
    found = median_run(
        repeats, *JAXEMBED, "hierarchy", "--input", pairs, "--output", output, *extra
    )
    return [f"{found.seconds:.1f}", round(found.megabytes), *scores(output, pairs)]


def wordnet(folder: Path) -> Rows:
    output = folder / "out.vec"
    for name, pairs, dimension, repeats, epochs in [
        ("Mammals", _MAMMALS.value, 6, 3, 50),
        ("Nouns", _NOUNS.value, 11, 1, _EPOCHS.value),
    ]:
        size = "--dimension", dimension
        yield name, dimension, "jaxembed", *embedded(pairs, output, *size, repeats=repeats)
        yield name, dimension, "`--steps 0`", *embedded(pairs, output, *size, "--steps", 0)
        if _GENSIM.value:
            found = run(_GENSIM.value, "-c", _POINCARE, pairs, output, dimension - 1, epochs)
            table = jaxembed.convert(output, input_model="ball", model="hyperboloid")
            spent = f"{found.seconds:.1f}", round(found.megabytes)
            yield name, dimension, f"gensim, {epochs} epochs", *spent, *scores(table, pairs)
    for dimension, extra in (6, []), (3, []), (3, ["--steps", 100, "--learning_rate", 0.1]):
        found = embedded(_NOUNS.value, output, "--dimension", dimension, *extra)
        yield "Nouns", dimension, " ".join(map(str, extra)) or "jaxembed", *found


def shapes(folder: Path) -> Rows:
    cases = {
        "A chain of depth 200": np.c_[1:201, 0:200],
        "A star of 100,000 leaves": np.c_[1:100_001, np.zeros(100_000, int)],
        "10,000 nodes, a third with two parents": random_pairs(10_000, 1 / 3),
        "A tree of 125,000 nodes": random_pairs(125_000),
        "A tree of 1,000,000 nodes": random_pairs(1_000_000),
    }
    for name, pairs in cases.items():
        np.savetxt(path := folder / "pairs.tsv", pairs, "n%d", "\t")
        closed = len(jaxembed.read_hierarchy(path).ancestors)
        yield name, f"{closed:,}", *embedded(path, folder / "out.vec")


def measure_is_a(directory: Path) -> Rows:
    """Asks about every node, by the vectors alone."""
    for pairs in _MAMMALS.value, _NOUNS.value:
        output = directory / "out.safetensors"
        result = run(*JAXEMBED, "hierarchy", "--input", pairs, "--output", output)
        table, taxonomy = jaxembed.load(output), jaxembed.read_hierarchy(pairs)
        children, parents = np.array(table.words)[table.edges.T]
        yes_count = np.sum(jaxembed.is_a(table, children, parents, vectors_only=True) > 0)
        by_node = jaxembed.Embeddings(taxonomy.names, table[taxonomy.names], "lorentz")
        metrics = ranks.compute_is_a_metrics(taxonomy, by_node, np.arange(len(taxonomy)))
        edges = f"{yes_count:,} of {len(children):,}"
        yield Path(pairs).name, edges, *map("{:.4f}".format, metrics), result.cpu_seconds


def uses(folder: Path) -> Rows:
    for pairs in _MAMMALS.value, _NOUNS.value:
        vectors, picture = folder / "out.safetensors", folder / "out.png"
        seconds = timed(jaxembed.embed_hierarchy, pairs, output=vectors)
        yield Path(pairs).name, "hierarchy", "", seconds
        table, dog, mammal = jaxembed.load(vectors), "dog.n.01", "mammal.n.01"
        for command, function, arguments in [
            ("neighbors", jaxembed.find_neighbors, [dog]),
            ("broader", jaxembed.broader, [dog]),
            ("narrower", jaxembed.narrower, [mammal]),
            ("is_a", jaxembed.is_a, [dog, mammal]),
        ]:
            found = run(*JAXEMBED, command, "--vectors", vectors, *arguments)
            yield "", command, found.seconds, timed(function, table, *arguments)
        found = run(*JAXEMBED, "evaluate", "--vectors", vectors, "--hierarchy", pairs)
        yield "", "evaluate", found.seconds, timed(scores, table, pairs)
        found = run(*JAXEMBED, "plot", "--hierarchy", pairs, "--output", picture, mammal)
        yield (
            "",
            "plot",
            found.seconds,
            timed(jaxembed.plot_hierarchy, pairs, picture, below=mammal),
        )
    for each in table, _TEXT.value:
        print(jaxembed.evaluate(each, hypernymy=_HYPERLEX.value), file=sys.stderr)


def timed(function: Callable[..., object], *arguments: object, **keywords: object) -> float:
    start = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - start


def main(_: list[str]) -> None:
    figures = "Seconds", "Peak MB", "Mean rank", "MAP"
    parts = {
        "wordnet": (wordnet, "Hierarchy", "Dimension", "Trainer", *figures),
        "shapes": (shapes, "Hierarchy", "Closed pairs", *figures),
        "is_a": (measure_is_a, "Hierarchy", "Direct edges", "Precision", "Recall", "CPU seconds"),
        "uses": (uses, "Hierarchy", "Job", "Command's seconds", "Function's"),
    }
    make_tables(parts, _PARTS.value)


if __name__ == "__main__":
    app.run(main)

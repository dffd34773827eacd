"""Skip-gram away from the headline: other sizes and steps, rare neighbours, planted clusters."""

import itertools
import math
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from absl import app, flags, logging
from harness import JAXEMBED, make_tables, run

import jaxembed

_CORPUS = flags.DEFINE_string("corpus", None, "Text to train on.", required=True)
_SIMILARITY = flags.DEFINE_string("similarity", None, "Folder of benchmarks.", required=True)
_PARTS = flags.DEFINE_list("parts", "dimensions,steps,hubs,clusters", "The tables to make.")
_GENSIM = flags.DEFINE_bool("gensim", False, "Whether to run gensim on the clusters too.")
_SEEDS = flags.DEFINE_integer("seeds", 3, "Runs to average.")
_SLICE_TOKENS = flags.DEFINE_integer("slice_tokens", 2_000_000, "Length of the small corpus.")

_FREQUENT_WORDS, _RARE_COUNT = 3000, 20
_WORDS, _CLUSTERS = 1000, 5
# Tokens, tokens on a line, and the fraction of them that is drawn from the line's cluster.
_PLANTED = [
    *((200_000, 20, on_topic) for on_topic in (0.9, 0.5, 0.35, 0.25, 0.15)),
    *((1_000_000, 20, on_topic) for on_topic in (0.25, 0.15)),
    *((200_000, length, on_topic) for length in (2, 3, 4) for on_topic in (0.9, 0.5)),
    (20_000, 4, 0.9),
]

Rows = Iterator[Sequence[object]]


def corpora(folder: Path) -> dict[str, Path]:
    head, tokens = folder / "head.txt", 0
    with open(_CORPUS.value, "rb") as corpus, head.open("wb") as file:
        while tokens < _SLICE_TOKENS.value and (line := corpus.readline()):
            file.write(line)
            tokens += len(line.split())
    return {"slice": head, "whole": Path(_CORPUS.value)}


def trained(corpus: Path, folder: Path, *arguments: object) -> Iterator[jaxembed.Embeddings]:
    output = folder / "vectors.safetensors"
    for seed in range(1, _SEEDS.value + 1):
        run(
            *JAXEMBED, "skipgram", "--input", corpus, "--output", output, "--seed", seed, *arguments
        )
        yield jaxembed.load(output)


def dimensions(folder: Path) -> Rows:
    def score(corpus: Path, geometry: str, dimension: int) -> float:
        tables = trained(corpus, folder, "--geometry", geometry, "--dimension", dimension)
        reports = (jaxembed.evaluate_similarity(table, _SIMILARITY.value) for table in tables)
        return statistics.mean(report.weighted for report in reports)

    for (name, corpus), size in itertools.product(corpora(folder).items(), (2, 5, 10, 20, 50, 100)):
        yield name, size + 1, score(corpus, "lorentz", size + 1), score(corpus, "euclidean", size)


def most_lists(table: jaxembed.Embeddings) -> int:
    """How many top-ten lists of frequent words the most often listed rare word is in."""
    found = jaxembed.find_neighbors(table, table.words[:_FREQUENT_WORDS], top=10)
    rows = [table.index[word] for nearest in found.values() for word, _ in nearest]
    return int(np.bincount(rows, minlength=len(table))[table.counts < _RARE_COUNT].max())


def steps(folder: Path) -> Rows:
    """The CPU's default step and half that, and an accelerator's and twice that, on the CPU."""
    corpus = jaxembed.read_corpus(_CORPUS.value)
    cpu, card = (
        jaxembed.Sampler(corpus, jaxembed.SkipgramOptions(), accelerator=accelerator).layout
        for accelerator in (False, True)
    )
    half, twice = (
        cpu._replace(shares=max(cpu.shares // 2, 1)),
        card._replace(blocks=2 * card.blocks),
    )
    for layout in cpu, half, card, twice:
        sizes = "--shares", layout.shares, "--blocks_per_share", layout.blocks
        tables = trained(Path(_CORPUS.value), folder, *sizes)
        scores = [jaxembed.evaluate_similarity(t, _SIMILARITY.value).weighted for t in tables]
        yield layout.shares, layout.blocks, statistics.mean(scores), min(scores), max(scores)


def hubs(folder: Path) -> Rows:
    settings = "", "--factors 10", "--preset fast"
    for (name, corpus), arguments in itertools.product(corpora(folder).items(), settings):
        yield name, arguments, max(map(most_lists, trained(corpus, folder, *arguments.split())))


def planted(tokens: int, length: int, on_topic: float, seed: int) -> list[list[str]]:
    """Lines of words named by numbers. A word's cluster is its number's remainder."""
    generator, shape = np.random.default_rng(seed), (tokens // length, length)
    anywhere = generator.integers(_WORDS, size=shape)
    topical = anywhere - anywhere % _CLUSTERS + generator.integers(_CLUSTERS, size=(shape[0], 1))
    return np.where(generator.random(shape) < on_topic, topical, anywhere).astype(str).tolist()


def purity(table: object) -> float:
    """The fraction of each word's ten nearest that are in its cluster."""
    found = jaxembed.find_neighbors(table, jaxembed.load(table).words, top=10)
    apart = (int(word) - int(other) for word, nearest in found.items() for other, _ in nearest)
    return statistics.fmean(difference % _CLUSTERS == 0 for difference in apart)


def clusters(_: Path) -> Rows:
    def both(lines: list[list[str]], seed: int) -> tuple[float, float]:
        ours = jaxembed.train_skipgram(lines, seed=seed, progress=False)
        if not _GENSIM.value:
            return purity(ours), math.nan
        from gensim.models import Word2Vec

        return purity(ours), purity(Word2Vec(lines, sg=1, seed=seed, workers=2).wv)

    for case in _PLANTED:
        results = [both(planted(*case, seed), seed) for seed in range(1, _SEEDS.value + 1)]
        yield *case, *np.mean(results, axis=0)


def main(_: Sequence[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    parts = {
        "dimensions": (dimensions, "Corpus", "Dimension", "Hyperbolic", "Euclidean, one fewer"),
        "steps": (steps, "Shares", "Blocks in each", "Score", "Lowest", "Highest"),
        "hubs": (hubs, "Corpus", "Flags", "Most lists of a rare word"),
        "clusters": (clusters, "Tokens", "On a line", "On topic", "jaxembed", "gensim"),
    }
    make_tables(parts, _PARTS.value)


if __name__ == "__main__":
    app.run(main)

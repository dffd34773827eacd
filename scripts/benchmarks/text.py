"""Raw text, phrases, subwords and documents, beside gensim and fastText."""

import csv
import logging
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags
from harness import JAXEMBED, make_tables, run

import jaxembed
from jaxembed.host.bootstrap import spearman

_BOOKS = flags.DEFINE_string("books", None, "A folder of raw books.")
_CORPUS = flags.DEFINE_string("corpus", None, "Tokenised text.")
_SIMILARITY = flags.DEFINE_string("similarity", None, "Folder of benchmarks.")
_RARE_WORDS = flags.DEFINE_string("rare_words", None, "That benchmark.")
_ANALOGY = flags.DEFINE_string("analogy", None, "A file of questions.")
_FASTTEXT = flags.DEFINE_string("fasttext", None, "Its executable.")
_MODEL = flags.DEFINE_string("fasttext_model", None, "Its model of the corpus, to spare training.")
_VECTORS = flags.DEFINE_string("vectors", None, "A table for documents.")
_SENTENCES = flags.DEFINE_string("sentences", None, "A CSV file of two sentences and a rating.")

Rows = Iterator[Sequence[object]]


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(repeats))


def book_texts() -> list[str]:
    return [path.read_text("utf-8", "replace") for path in sorted(Path(_BOOKS.value).iterdir())]


def books(folder: Path) -> Rows:
    """The raw folder beside gensim's cleaning of it, on the pairs that all cover."""
    from gensim.utils import simple_preprocess

    sources = {"The raw folder": Path(_BOOKS.value)}
    for unit, end in ("line", "\n"), ("paragraph", r"\n\s*\n"):
        parts = (part for text in book_texts() for part in re.split(end, text))
        sources[f"`simple_preprocess` of each {unit}"] = list(map(simple_preprocess, parts))
    trained = (
        [jaxembed.train_skipgram(s, seed=seed, progress=False) for s in sources.values()]
        for seed in (1, 2, 3)
    )
    reports = [jaxembed.evaluate(t, similarity=_SIMILARITY.value).similarity for t in trained]
    for name, seeds in zip(sources, zip(*reports, strict=True), strict=True):
        yield name, statistics.mean(report.weighted for report in seeds)


def reading(folder: Path) -> Rows:
    """100 MB of the books over and over, whole and as a paragraph in each record."""
    from gensim.models.phrases import Phrases
    from gensim.utils import simple_preprocess

    whole = "\n\n".join(book_texts())
    (prose := folder / "prose.txt").write_text(text := (whole * 99)[:100_000_000])
    frame = pd.DataFrame({"text": re.split(r"\n\s*\n", text)})
    frame.to_csv(folder / "prose.csv"), frame.to_parquet(folder / "prose.parquet")
    frame.to_json(folder / "prose.jsonl", orient="records", lines=True)
    peer = seconds(lambda: sum(len(simple_preprocess(line)) for line in prose.open()), 1)
    for path in sorted(folder.iterdir()):
        ours = seconds(lambda path=path: jaxembed.read_corpus(path))
        yield f"Read and tokenise `{path.suffix}`", ours, peer, peer / ours
    lines = [line.split() for line in Path(_CORPUS.value).open()]  # noqa: SIM115
    peer = seconds(lambda: sum(map(len, Phrases(lines, 5, 0.5, scoring="npmi").freeze()[lines])), 1)
    del lines
    ours = seconds(lambda: jaxembed.read_corpus(_CORPUS.value, phrases=True))
    yield "Find and join phrases", ours, peer, peer / ours


def memory(folder: Path) -> Rows:
    """The books' words in a new order each time, so that distinct pairs keep growing."""
    pieces = np.array(" ".join(book_texts()).split(), object)
    code = "import jaxembed, sys; jaxembed.read_corpus(sys.argv[1], phrases=bool(sys.argv[2]))"
    with (path := folder / "prose.txt").open("w") as file:
        for size in 10**8, 10**9:
            while file.tell() < size:
                print(
                    *np.random.default_rng(file.tell()).permutation(pieces), file=file, flush=True
                )
            runs = [run(sys.executable, "-c", code, path, phrases) for phrases in ("", "1")]
            yield (
                size // 10**6,
                *(x for r in runs for x in (f"{r.seconds:.1f}", round(r.megabytes))),
            )


def subwords(folder: Path) -> Rows:
    def row(name: str, time: float, path: Path) -> Sequence[object]:
        table, asked = jaxembed.load(path), {"similarity": _SIMILARITY.value}
        both = (
            jaxembed.evaluate(table, **asked, analogy=_ANALOGY.value, known_only=known_only)
            for known_only in (True, False)
        )
        scores = [x for e in both for x in (e.similarity[0].weighted, e.analogy[0].total.accuracy)]
        rare = jaxembed.evaluate_similarity(table, _RARE_WORDS.value).mean
        return name, f"{time:.1f}", round(path.stat().st_size / 1e6), *scores, rare

    ours = folder / "ours.safetensors"
    for more in "", "--epochs 3", "--preset fast", "--geometry euclidean":
        paths = "--input", _CORPUS.value, "--output", ours
        time = run(*JAXEMBED, "skipgram", *paths, "--subwords", *more.split()).seconds
        yield row(f"--subwords {more}", time, ours)
    model, time = Path(_MODEL.value or folder / "peer.bin"), float("nan")
    if not _MODEL.value:
        paths = "-input", _CORPUS.value, "-output", model.with_suffix("")
        time = run(_FASTTEXT.value, "skipgram", *paths, "-thread", 2, "-verbose", 0).seconds
    yield row("fastText", time, model)
    table = jaxembed.load(model)
    words = [*table.words[::9], *(f"{word}é語" for word in table.words[::9])]
    command = _FASTTEXT.value, "print-word-vectors", model
    printed = subprocess.run(command, input="\n".join(words), capture_output=True, text=True)
    theirs = np.array([line.split()[1:] for line in printed.stdout.splitlines()], float)
    # It prints five digits.
    print("Largest relative difference:", np.max(abs(table[words] - theirs) / (abs(theirs) + 0.1)))


def documents(folder: Path) -> Rows:
    table = jaxembed.load(_VECTORS.value)
    with open(_SENTENCES.value) as file:
        *sides, ratings = zip(*csv.reader(file), strict=True)
    for name, settings in ("Default", {}), ("Mean", {"center": False, "weighting": "equal"}):
        a, b = (jaxembed.embed_documents(table, side, **settings) for side in sides)
        found = jaxembed.geometry.get(table.geometry, table.factors).similarity(a, b)
        yield f"{name}: Spearman", spearman(np.asarray(found), np.array(ratings, float))
    paragraphs = Path(_CORPUS.value).read_text().splitlines()
    for name, texts in ("Sentences", [*sides[0], *sides[1]] * 200), ("Paragraphs", paragraphs):
        lists = [re.findall(r"\w+", text.lower()) for text in texts]
        for kind, given in ("token lists", lists), ("strings", texts):
            time = seconds(lambda g=given: jaxembed.embed_documents(table, g, progress=False))
            yield f"{name} as {kind}: million tokens a second", sum(map(len, lists)) / time / 1e6
    paths = "--vectors", _VECTORS.value, "--input", _CORPUS.value, "--output", folder / "a.npy"
    yield "The command on the corpus: seconds", run(*JAXEMBED, "embed", *paths).seconds


PARTS = {
    "books": (books, "Text", "Score"),
    "reading": (reading, "Job", "Seconds", "gensim's", "Times faster"),
    "memory": (memory, "Text MB", "Seconds", "Peak MB", "With phrases", "Peak MB"),
    "subwords": (
        subwords,
        *["Trainer", "Seconds", "File MB", "Score", "Analogies"],
        *["Score, with built words", "Analogies, likewise", "Rare Words"],
    ),
    "documents": (documents, "Figure", "Value"),
}
_PARTS = flags.DEFINE_list("parts", list(PARTS), "Which tables to make.")

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    app.run(lambda _: make_tables(PARTS, _PARTS.value))

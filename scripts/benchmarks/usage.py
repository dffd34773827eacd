"""Loading, writing, querying and scoring a table, beside gensim."""

import logging
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # Before OpenBLAS loads; see harness.
    os.environ.pop(name, None)

import numpy as np  # noqa: E402
from absl import app, flags  # noqa: E402
from gensim.models import KeyedVectors  # noqa: E402
from harness import JAXEMBED, median_run, table  # noqa: E402

from jaxembed import evaluate_analogy, evaluate_similarity, find_neighbors, load, save  # noqa: E402

_VECTORS = flags.DEFINE_string("vectors", None, "A word2vec text file.", required=True)
_ANALOGY = flags.DEFINE_string("analogy", None, "A file of questions.", required=True)
_SIMILARITY = flags.DEFINE_string("similarity", None, "Folder of benchmarks.", required=True)

Rows = Iterator[Sequence[object]]


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def row(task: str, ours: float, theirs: float, note: str = "") -> Sequence[object]:
    return task, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}", note


def functions(folder: Path) -> Rows:
    seconds, ours = timed(lambda: load(_VECTORS.value))
    peer, theirs = timed(lambda: KeyedVectors.load_word2vec_format(_VECTORS.value))
    yield row("Load text", seconds, peer, f"equal: {np.array_equal(ours.vectors, theirs.vectors)}")
    seconds, _ = timed(lambda: save(ours, folder / "ours.vec"))
    yield row(
        "Write text", seconds, timed(lambda: theirs.save_word2vec_format(folder / "g.vec"))[0]
    )
    save(ours, folder / "v.safetensors")
    theirs.save(str(folder / "v.kv"))

    peer, (accuracy, _) = timed(lambda: theirs.evaluate_word_analogies(_ANALOGY.value))
    for call in "first", "second":
        seconds, report = timed(lambda: evaluate_analogy(ours, _ANALOGY.value))
        note = f"accuracy {report.total.accuracy:.5f} and {accuracy:.5f}"
        yield row(f"Analogies, {call} call", seconds, peer, note)

    words = np.random.default_rng(0).choice(ours.words, 1000, replace=False).tolist()
    peer, wanted = timed(lambda: [theirs.most_similar(word) for word in words])
    for call in "first", "second":
        seconds, found = timed(lambda: find_neighbors(ours, words))
        lists = zip(found.values(), wanted, strict=True)
        same = sum([w for w, _ in a] == [w for w, _ in b] for a, b in lists)
        yield row(f"1,000 neighbour queries, {call} call", seconds, peer, f"{same} lists equal")

    paths = sorted(Path(_SIMILARITY.value).iterdir())
    seconds, report = timed(lambda: evaluate_similarity(ours, paths))
    peer, wanted = timed(
        lambda: [theirs.evaluate_word_pairs(p, delimiter=None)[1][0] for p in paths]
    )
    error = np.abs(np.subtract([score.spearman for score in report.scores], wanted)).max()
    yield row("Similarity, ours with intervals", seconds, peer, f"scores within {error:.0e}")


def processes(folder: Path) -> Rows:
    gensim, path = [sys.executable, Path(__file__).with_name("gensim_usage.py")], _VECTORS.value
    tasks = {
        f"`convert` to {suffix}": (
            ["convert", "--input", path, "--output", folder / f"ours{suffix}"],
            ["convert", path, folder / f"g{suffix}"],
        )
        for suffix in (".vec", ".bin")
    }
    tasks["`evaluate --analogy`"] = (
        ["evaluate", "--vectors", path, "--analogy", _ANALOGY.value],
        ["analogy", path, _ANALOGY.value],
    )
    tasks["`neighbors`, one word, native file"] = (
        ["neighbors", "--vectors", folder / "v.safetensors", "house"],
        ["neighbors", folder / "v.kv", "house"],
    )
    for task, (ours, theirs) in tasks.items():
        yield row(task, median_run(3, *JAXEMBED, *ours)[0], median_run(1, *gensim, *theirs)[0])
    yield "`--help`", f"{median_run(5, *JAXEMBED, 'evaluate', '--help').seconds:.2f}", "", "", ""


def main(_: Sequence[str]) -> None:
    logging.disable()
    columns = "Task", "Seconds", "gensim's", "Times faster", "Results"
    with tempfile.TemporaryDirectory() as folder:
        table("In one process", columns, functions(Path(folder)))
        table("Whole processes", columns, processes(Path(folder)))


if __name__ == "__main__":
    app.run(main)

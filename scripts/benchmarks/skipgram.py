"""Skip-gram beside pSGNScc, minkowski, gensim and fastText: whole processes, text to text file."""

import itertools
import json
import re
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from absl import app, flags
from harness import JAXEMBED, Run, print_header, print_row, run
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

_CORPUS = flags.DEFINE_string("corpus", None, "Text to train on.", required=True)
_SIMILARITY = flags.DEFINE_string("similarity", None, "Folder of benchmarks.", required=True)
_ANALOGY = flags.DEFINE_string("analogy", None, "A file of questions.", required=True)
_PSGNSCC = flags.DEFINE_string("psgnscc", None, "Its executable; without it, it is left out.")
_MINKOWSKI = flags.DEFINE_string("minkowski", None, "Its executable; without it, it is left out.")
_FASTTEXT = flags.DEFINE_string("fasttext", None, "Its executable; without it, it is left out.")
_GENSIM = flags.DEFINE_bool("gensim", False, "Whether to run gensim.")
_BASELINE = flags.DEFINE_string("baseline", None, "Another checkout of jaxembed, to time too.")
_ONLY = flags.DEFINE_string("only", "", "Runs only rows whose 'trainer, epochs' matches this.")
_PLOT = flags.DEFINE_string("plot", None, "Where to draw score against seconds.")
_THREADS = flags.DEFINE_integer("threads", 2, "Threads for the peers.")

# Epochs and flags: the best for their time of a search on the tuning sets.
_PSGNSCC_SETTINGS = [
    (2, "-sample 3e-5 -alpha 0.09 -window 3 -batch-size 7"),
    (3, "-sample 3e-5 -alpha 0.09 -window 3 -batch-size 7"),
    (4, "-sample 2e-5 -alpha 0.08 -window 3 -batch-size 7"),
    (5, "-sample 2e-5 -alpha 0.07 -window 3 -batch-size 7"),
    (5, "-sample 2e-5 -alpha 0.06 -window 5 -batch-size 11"),
]


class Entry(NamedTuple):
    """A command that writes `output`, and how often to run it. Ours get a seed for each run."""

    trainer: str
    epochs: int
    command: list[object]
    output: Path
    runs: int = 1


def scores(vectors: Path) -> list[float]:
    """The weighted score, each benchmark's, and the analogy accuracy."""
    benchmarks = "--similarity", _SIMILARITY.value, "--analogy", _ANALOGY.value
    found = json.loads(
        run(*JAXEMBED, "evaluate", "--vectors", vectors, *benchmarks, "--json").stdout
    )
    (rated,), (asked,) = found["similarity"], found["analogy"]
    each = (score["spearman"] for score in rated["scores"])
    return [rated["weighted"], *each, asked["total"]["accuracy"]]


def score_names() -> list[str]:
    return ["Score", *sorted(path.name for path in Path(_SIMILARITY.value).iterdir()), "Analogies"]


def entries(output: Path) -> Iterator[Entry]:
    corpus, threads = _CORPUS.value, _THREADS.value

    def ours(arguments: str, epochs: int, runs: int = 1) -> Entry:
        command = [*JAXEMBED, "skipgram", "--input", corpus, "--output", output, *arguments.split()]
        return Entry(
            f"jaxembed {arguments}".strip(), epochs, [*command, "--epochs", epochs], output, runs
        )

    yield from (ours("--preset fast", n, runs) for n, runs in [(1, 1), (2, 1), (3, 3)])
    for epochs, settings in _PSGNSCC_SETTINGS if _PSGNSCC.value else ():
        common = "-train", corpus, "-output", output.with_suffix(".vec"), "-threads", threads
        command = [_PSGNSCC.value, *common, "-debug", 0, "-iter", epochs, *settings.split()]
        yield Entry(
            f"pSGNScc {settings}",
            epochs,
            command,
            output.with_suffix(".vec"),
            3 if epochs > 2 else 1,
        )
    yield from (ours("", epochs, runs) for epochs, runs in [(5, 3), (10, 1)])
    for arguments, epochs in [("--preset fast", 3), ("", 5)] if _BASELINE.value else ():
        trainer, _, command, *rest = ours(arguments, epochs, 3)
        yield Entry(
            f"{trainer} (baseline)", epochs, ["env", "-C", _BASELINE.value, *command], *rest
        )
    yield from (ours(arguments, 5) for arguments in ("--factors 10", "--geometry euclidean"))
    settings = {"vector_size": 100, "sample": 1e-4, "workers": threads, "epochs": 5}
    script = Path(__file__).with_name("gensim_skipgram.py")
    if _GENSIM.value:
        command = [sys.executable, script, corpus, output, json.dumps(settings)]
        yield Entry("gensim", 5, command, output)
    yield from (ours("--preset minkowski -end-lr 0", epochs, 3) for epochs in (1, 5))
    paths = ["-input", corpus, "-output", output.with_suffix("")]
    if _MINKOWSKI.value:
        command = [_MINKOWSKI.value, *paths, "-epochs", 1, "-end-lr", 0, "-threads", threads]
        yield Entry("minkowski -end-lr 0", 1, command, output)
    if _FASTTEXT.value:
        settings = "-maxn", 0, "-epoch", 5, "-thread", threads, "-verbose", 0
        command = [_FASTTEXT.value, "skipgram", *paths, *settings]
        yield Entry("fastText -maxn 0", 5, command, output.with_suffix(".vec"))


def peers(output: Path) -> None:
    print_header("Trainers", "Trainer", "Epochs", "Seconds", "Peak MB", *score_names(), "By run")
    curves: dict[str, list[tuple[float, float]]] = {}
    chosen = [e for e in entries(output) if re.search(_ONLY.value, f"{e.trainer}, {e.epochs}")]
    measured: list[list[tuple[Run, list[float]]]] = [[] for _ in chosen]
    # Rows take turns, so that a slow period of the machine affects all of them.
    for seed, (entry, rows) in itertools.product((1, 2, 3), zip(chosen, measured, strict=True)):
        if seed <= entry.runs:
            seeding = ["--seed", seed] if entry.trainer.startswith("jaxembed") else []
            rows.append((run(*entry.command, *seeding), scores(entry.output)))
            print(entry.trainer, entry.epochs, *rows[-1], file=sys.stderr, flush=True)
    for (trainer, epochs, *_, count), rows in zip(chosen, measured, strict=True):
        runs, results = zip(*rows, strict=True)
        seconds, megabytes, *_ = sorted(runs)[count // 2]
        means = list(map(statistics.mean, zip(*results, strict=True)))
        each = ", ".join(f"{result[0]:.3f}" for result in results) if count > 1 else ""
        print_row([trainer, epochs, f"{seconds:.1f}", round(megabytes), *means, each])
        curves.setdefault(re.sub("(?<=pSGNScc).*", "", trainer), []).append((seconds, means[0]))
    if _PLOT.value:
        draw(curves, _PLOT.value)


def draw(curves: dict[str, list[tuple[float, float]]], path: str) -> None:
    figure = Figure((7.5, 5.2), dpi=110, layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="seconds", ylabel="similarity score")
    for trainer, points in curves.items():
        style = "o-" if trainer.startswith("jaxembed") else "s--"
        axes.plot(*zip(*sorted(points), strict=True), style, label=trainer)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path)


def main(_: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        peers(Path(folder, "vectors.csv"))


if __name__ == "__main__":
    app.run(main)

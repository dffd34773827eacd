"""Alignment beside VecMap as whole processes, and the CCA fit beside two libraries.

Every precision is at 1, by CSLS, over the covered test words, from the written files.
"""

import contextlib
import json
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from absl import app, flags
from harness import JAXEMBED, print_header, print_row, run

import jaxembed

_SOURCE = flags.DEFINE_string("source", None, "Source vectors, as text.", required=True)
_TARGETS = flags.DEFINE_multi_string("target", None, "Likewise; the first is timed.", required=True)
_DICTIONARIES = flags.DEFINE_multi_string(
    "dictionaries",
    None,
    "For each target, what precedes .train.5k.tsv, .train.500.tsv and .test.tsv.",
    required=True,
)
_LARGE = flags.DEFINE_string("large_source", None, "A much longer source, for the scale table.")
_VECMAP = flags.DEFINE_string("vecmap", None, "A checkout of artetxem/vecmap.", required=True)
_PARTS = flags.DEFINE_list("parts", "speed,languages,methods,blind,fit,scale", "Tables to make.")

_VECMAP_SECONDS = 120


class Language(NamedTuple):
    vectors: str
    many: str
    few: str
    test: str


def all_languages() -> list[Language]:
    parts = "train.5k", "train.500", "test"
    given = zip(_TARGETS.value, _DICTIONARIES.value, strict=True)
    return [Language(path, *(f"{start}.{part}.tsv" for part in parts)) for path, start in given]


def ours(folder: Path, target: Language, *arguments: object, source: object = None) -> list[object]:
    files = ["--source", source or _SOURCE.value, "--target", target.vectors]
    return [*JAXEMBED, "align", *files, "--output", folder / "out", *arguments]


def written(folder: Path) -> tuple[Path, Path]:
    return folder / "out.source.vec", folder / "out.target.vec"


def precision(folder: Path, target: Language) -> float:
    return jaxembed.evaluate_translation(*written(folder), target.test).precision[1]


def vecmap(script: str, *arguments: object) -> list[object]:
    return [sys.executable, Path(_VECMAP.value, script), *arguments]


def vecmap_map(folder: Path, target: Language, *mode: object) -> list[object]:
    return vecmap("map_embeddings.py", *mode, _SOURCE.value, target.vectors, *written(folder))


def speed(folder: Path) -> None:
    """The three take turns, and each one's median counts."""
    print_header("Read, fit, write and score", "Tool", "Seconds", "Times faster", "Peak MB")
    target = all_languages()[0]
    default = ours(folder, target, "--dictionary", target.many, "--test_dictionary", target.test)
    score = vecmap(
        "eval_translation.py", *written(folder), "-d", target.test, "--retrieval", "csls"
    )
    tools = {
        "VecMap `--supervised`": [vecmap_map(folder, target, "--supervised", target.many), score],
        "`--method cca`": [[*default, "--method", "cca"]],
        "default": [default],
    }
    turns = [[[run(*command) for command in each] for each in tools.values()] for _ in range(3)]
    runs = list(zip(*turns, strict=True))
    seconds = [statistics.median(sum(r.seconds for r in turn) for turn in each) for each in runs]
    for name, own, each in zip(tools, seconds, runs, strict=True):
        megabytes = round(max(r.megabytes for r in each[0]))
        print_row([name, f"{own:.1f}", f"{seconds[0] / own:.2f}", megabytes])
    print("\nThe default's report:", runs[-1][-1][0].stdout, sep="\n")
    print("VecMap's evaluator on its files:", run(*score).stdout.strip())


def languages(folder: Path) -> None:
    columns = "5,000 pairs", "With spelling", "VecMap", "500 pairs", "With spelling", "VecMap"
    print_header("The default", "Target", *columns)
    for target in all_languages():
        cells = []
        for pairs in target.many, target.few:
            run(*ours(folder, target, "--dictionary", pairs))
            score = jaxembed.evaluate_translation(*written(folder), target.test, spelling=True)
            run(*vecmap_map(folder, target, "--supervised", pairs))
            cells += score.precision[1], score.with_spelling.precision[1], precision(folder, target)
        print_row([f"{Path(target.vectors).name}, {score.found} words", *cells])


def methods(folder: Path) -> None:
    print_header("Precision (seconds, without scoring)", "Flags", "5,000 pairs", "500 pairs")
    target = all_languages()[0]

    def cell(*arguments: object) -> str:
        seconds = run(*ours(folder, target, *arguments)).seconds
        return f"{precision(folder, target):.3f} ({seconds:.0f})"

    for flag in "--keep_target", "--method=rcsls", "--method=cca", "--method=procrustes":
        print_row([f"`{flag}`", *(cell("--dictionary", d, flag) for d in target[1:3])])
    lines = np.random.default_rng(0).permutation(Path(target.many).read_text().splitlines())
    (few := folder / "few.tsv").write_text("\n".join(lines[:25]))
    print(f"\nFrom 25 random pairs: {cell('--dictionary', few)}; from words spelt alike: {cell()}")


def blind(folder: Path) -> None:
    """Every target word gets a prefix, so that no spelling is shared."""
    print_header("No dictionary", "Target", "Seed", "Seconds", "Precision", "Search")
    for number, target in enumerate(all_languages()):
        table = jaxembed.load(target.vectors)
        hidden = target._replace(vectors=folder / "hidden.vec", test=folder / "hidden.tsv")
        jaxembed.save(jaxembed.Embeddings([f"x_{w}" for w in table], table.vectors), hidden.vectors)
        hidden.test.write_text(Path(target.test).read_text().replace("\t", "\tx_"))
        for seed in range(1, 2 if number else 6):
            done = run(*ours(folder, hidden, "--seed", seed, "--force", "--json"))
            search = jaxembed.BlindSearch(**json.loads(done.stdout)[0]["search"])
            verdict = f"{search}{'' if search.succeeded else ': FAILED'}"
            cells = seed, f"{done.seconds:.0f}", precision(folder, hidden), verdict
            print_row([Path(target.vectors).name, *cells])
    command = vecmap_map(folder, all_languages()[0], "--unsupervised", "--log", folder / "log")
    with contextlib.suppress(TimeoutError):
        run(*command, timeout=_VECMAP_SECONDS)
    rounds = [line.split("\t")[-1] for line in (folder / "log").read_text().splitlines()]
    print(f"\nSeconds of VecMap's rounds within {_VECMAP_SECONDS} s:", *rounds)


def fit(folder: Path) -> None:
    from cca_zoo.linear import CCA as ZooCCA
    from sklearn.cross_decomposition import CCA as SklearnCCA

    source, target = jaxembed.load(_SOURCE.value), jaxembed.load(_TARGETS.value[0])
    pairs = [line.split() for line in Path(all_languages()[0].many).read_text().splitlines()]
    pairs = [(a, b) for a, b in pairs if a in source and b in target]
    x, y = np.array([source[a] for a, _ in pairs]), np.array([target[b] for _, b in pairs])
    size = x.shape[1]
    fits = {
        "jaxembed, first call": (1, lambda: np.asarray(jaxembed.cca.fit(x, y).correlations)),
        "jaxembed, compiled": (5, lambda: np.asarray(jaxembed.cca.fit(x, y).correlations)),
        "cca-zoo": (5, lambda: ZooCCA(size).fit([x, y])),
        "scikit-learn": (1, lambda: SklearnCCA(size).fit(x, y)),
    }
    print_header(f"The fit alone: {x.shape}, all components", "Library", "Seconds")
    warnings.simplefilter("ignore")  # scikit-learn's iteration does not converge.
    for name, (repeats, function) in fits.items():
        seconds = []
        for _ in range(repeats):
            start = time.perf_counter()
            function()
            seconds.append(time.perf_counter() - start)
        print_row([name, float(np.median(seconds))])


def scale(folder: Path) -> None:
    if not _LARGE.value:
        return
    print_header("A long source, scoring included", "Method", "Rows", "Seconds", "Peak MB")
    with open(_LARGE.value, "rb") as file:
        total = int(file.readline().split()[0])
    target = all_languages()[0]
    dictionaries = "--dictionary", target.many, "--test_dictionary", target.test
    for method, rows in [("cca", total // 4), ("cca", total // 2), ("cca", total), ("auto", total)]:
        arguments = *dictionaries, "--method", method, "--limit", rows
        seconds, megabytes, *_ = run(*ours(folder, target, *arguments, source=_LARGE.value))
        print_row([method, f"{rows:,}", f"{seconds:.1f}", round(megabytes)])


def main(_: Sequence[str]) -> None:
    parts = {part.__name__: part for part in (speed, languages, methods, blind, fit, scale)}
    with tempfile.TemporaryDirectory() as folder:
        for name in _PARTS.value:
            parts[name](Path(folder))


if __name__ == "__main__":
    app.run(main)

"""Checks each method on an accelerator against the CPU, and measures skip-gram's speed.

It exits with status 1 if a check fails. It takes a few minutes, most of them for the CPU's run.
"""

import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from absl import app, flags
from harness import JAXEMBED, Run, print_header, print_row, random_pairs, run

import jaxembed  # Only parts that need no JAX, which would take the card's memory from the runs.

_CORPUS = flags.DEFINE_string("corpus", None, "Text to train on.", required=True)
_SIMILARITY = flags.DEFINE_string("similarity", None, "Folder of benchmarks.", required=True)
_PLATFORM = flags.DEFINE_string("platform", "cuda", "The JAX platform to check.")
_TIMED_EPOCHS = flags.DEFINE_integer("timed_epochs", 200, "Epochs to time, after as many untimed.")
_PARTS = flags.DEFINE_list("parts", "speed,checks", "The tables to make.")
_FULL_W2V = flags.DEFINE_string("full_w2v", None, "Its executable; without it, it is left out.")
_EXTRA = flags.DEFINE_spaceseplist("skipgram_flags", "", "More flags for the accelerator's runs.")

_FULL_W2V_SETTINGS = ("-size 128 -window 3 -sample 2e-5 -alpha 0.05 -streams 4",)
_SUBWORDS = "--subwords", "--subword_blend", 0.8
_LIMIT = "--limit", 20_000  # Words of each table, for alignment and meta-embeddings.

Checks = Iterator[tuple[str, object, str, bool]]


def on(platform: str, *arguments: object) -> str:
    return run("env", f"JAX_PLATFORMS={platform}", *JAXEMBED, *arguments).stdout


def three_runs(
    folder: Path,
    name: str,
    *command: object,
    extra: Sequence[str] = (),
    suffix: str = ".safetensors",
) -> list[Path]:
    """The outputs on the CPU, on the accelerator, and on it again."""
    outputs = [folder / f"{name}{number}{suffix}" for number in range(3)]
    on("cpu", *command, "--output", outputs[0])
    for output in outputs[1:]:
        on(_PLATFORM.value, *command, *extra, "--output", output)
    return outputs


def repeatable(name: str, outputs: list[Path]) -> Checks:
    same = outputs[1].read_bytes() == outputs[2].read_bytes()
    yield f"{name}: two runs", "same" if same else "differ", "the same bytes", same


def same_score(name: str, outputs: list[Path]) -> Checks:
    tables = ["--vectors", outputs[0], "--vectors", outputs[1]]
    printed = on("cpu", "evaluate", *tables, "--similarity", _SIMILARITY.value, "--json")
    cpu, found = (report["weighted"] for report in json.loads(printed)["similarity"])
    yield f"{name}: score", found, f"within 0.01 of {cpu:.3f}", abs(found - cpu) <= 0.01


def same_products(name: str, outputs: list[Path]) -> Checks:
    """Products of rows, since the signs of the axes are arbitrary."""
    cpu, found = (jaxembed.load(path, limit=1000).vectors for path in outputs[:2])
    error = float(np.abs(cpu @ cpu.T - found @ found.T).max())
    yield f"{name}: largest change in a product", f"{error:.1e}", "under 1e-2", error < 1e-2


def checks(folder: Path) -> Checks:
    train = ["skipgram", "--input", _CORPUS.value, "--noprogress"]
    trained = three_runs(folder, "skipgram", *train, extra=_EXTRA.value)
    yield from repeatable("skip-gram", trained)
    yield from same_score("skip-gram", trained)

    flat = [folder / f"flat{number}.safetensors" for number in range(2)]
    for source, path in zip(trained, flat, strict=False):
        on("cpu", "convert", "--input", source, "--output", path, "--model", "tangent", *_LIMIT)
    align = ["align", "--source", flat[0], "--target", flat[1], "--method", "cca"]
    aligned = [p.with_suffix(".source.safetensors") for p in three_runs(folder, "cca", *align)]
    yield from repeatable("CCA", aligned)
    yield from same_products("CCA", aligned)
    align[-1] = "auto"
    aligned = [p.with_suffix(".source.safetensors") for p in three_runs(folder, "auto", *align)]
    yield from repeatable("Default alignment", aligned)
    yield from same_score("Default alignment", aligned)
    fitted = three_runs(folder, "subwords", "convert", "--input", trained[0], *_SUBWORDS)
    yield from repeatable("Subwords", fitted)
    yield from same_products("Subwords", fitted)
    embed = ["embed", "--vectors", fitted[0], "--input", _CORPUS.value]
    documents = three_runs(folder, "documents", *embed, suffix=".npy")
    yield from repeatable("Documents", documents)
    error = float(np.abs(np.load(documents[0]) - np.load(documents[1])).max())
    yield "Documents: largest change in a number", f"{error:.1e}", "under 1e-4", error < 1e-4
    meta = ["meta", "--input", flat[0], "--input", flat[1], "--method", "aaeme"]
    combined = three_runs(folder, "aaeme", *meta)
    yield from repeatable("AAEME", combined)
    yield from same_score("AAEME", combined)
    np.savetxt(pairs := folder / "pairs.tsv", random_pairs(20_000, 0.05), "n%d", "\t")
    embedded = three_runs(folder, "hierarchy", "hierarchy", "--input", pairs)
    yield from repeatable("Hierarchy", embedded)
    scores = jaxembed.evaluate(embedded[:2], hierarchy=pairs).hierarchy
    cpu, found = (score.mean_average_precision for score in scores)
    yield "Hierarchy: MAP", found, f"within 0.01 of {cpu:.3f}", abs(found - cpu) <= 0.01


def compute_score(path: Path) -> float:
    printed = on("cpu", "evaluate", "--vectors", path, "--similarity", _SIMILARITY.value, "--json")
    return json.loads(printed)["similarity"][0]["weighted"]


def time_jaxembed(directory: Path, *arguments: object) -> Sequence[object]:
    """Trains with three seeds, and times the epochs between two snapshots of a long run."""
    train = ["skipgram", "--input", _CORPUS.value, "--noprogress", *arguments, *_EXTRA.value]
    outputs = [directory / f"seed{seed}.vec" for seed in (1, 2, 3)]
    command = "env", f"JAX_PLATFORMS={_PLATFORM.value}", *JAXEMBED, *train
    runs = [run(*command, "--seed", 1 + n, "--output", path) for n, path in enumerate(outputs)]
    epochs = _TIMED_EPOCHS.value
    timed = "--epochs", 2 * epochs, "--checkpoint_interval", epochs
    run(*command, *timed, "--output", directory / "t.safetensors")
    first, last = (directory / f"t-after-{n * epochs:06d}-epochs.safetensors" for n in (1, 2))
    words = epochs * jaxembed.read_corpus(_CORPUS.value, 1).token_count
    rate = words / (last.stat().st_mtime - first.stat().st_mtime)
    return summarize_runs([rate], runs, outputs)


def time_full_w2v(directory: Path, settings: str) -> Sequence[object]:
    """Its rate is its own figure, which also leaves out reading and writing."""
    outputs = [directory / f"peer{index}.vec" for index in range(3)]
    command = _FULL_W2V.value, "-train", _CORPUS.value, "-threads", os.cpu_count(), "-debug", 0
    runs = [run(*command, *settings.split(), "-output", path) for path in outputs]
    rates = [float(re.search(r"Words Per Second: (\S+)", each.stdout)[1]) for each in runs]
    return summarize_runs(rates, runs, outputs)


def summarize_runs(rates: list[float], runs: list[Run], outputs: list[Path]) -> Sequence[object]:
    with ThreadPoolExecutor() as executor:
        scores = list(executor.map(compute_score, outputs))
    seconds, each = np.median([run.seconds for run in runs]), ", ".join(f"{s:.3f}" for s in scores)
    return round(np.median(rates) / 1e6), f"{seconds:.1f}", float(np.mean(scores)), each


def print_speeds(directory: Path) -> None:
    print_header("Skip-gram", "Trainer", "Million words/s", "Seconds", "Score", "By run")
    print_row(["jaxembed", *time_jaxembed(directory)])
    for settings in _FULL_W2V_SETTINGS if _FULL_W2V.value else ():
        print_row([f"FULL-W2V {settings}", *time_full_w2v(directory, settings)])


def main(_: Sequence[str]) -> None:
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        if "speed" in _PARTS.value:
            print_speeds(Path(folder))
        if "checks" not in _PARTS.value:
            return
        print_header(f"On {_PLATFORM.value}", "Check", "Actual", "Expected", "")
        for *cells, passed in checks(Path(folder)):
            print_row([*cells, "" if passed else "FAILED"])
            failed |= not passed
    sys.exit(failed)


if __name__ == "__main__":
    app.run(main)

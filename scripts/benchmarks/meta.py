"""Meta-embeddings: scores, missing words, training beside PyTorch, and ten times the words."""

import dataclasses
import itertools
import json
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import jax
import numpy as np
from absl import app, flags
from harness import JAXEMBED, print_header, print_row, run

import jaxembed
from jaxembed import Embeddings, MetaOptions, RunOptions, meta
from jaxembed.host import vocabulary
from jaxembed.io.wordlists import given
from jaxembed.workflows.combine import training
from jaxembed.workflows.combine.encoder import standardized
from jaxembed.workflows.runtime.checkpoints import Checkpoint

_INPUTS = flags.DEFINE_multi_string("input", None, "A source's vectors.", required=True)
_TUNE = flags.DEFINE_string("tune", None, "Folder of tuning benchmarks.", required=True)
_REPORT = flags.DEFINE_string("report", None, "Folder of other benchmarks.", required=True)
_ANALOGY = flags.DEFINE_string("analogy", None, "A file of questions.", required=True)
_TUNE_ANALOGY = flags.DEFINE_string("tune_analogy", None, "One to tune on.", required=True)
_PARTS = flags.DEFINE_list("parts", "scores,whitening,missing,race,scale", "The tables to make.")
_AUTOENCODERS = "daeme", "caeme", "aaeme"


def command(inputs: Sequence[object], output: Path, *arguments: object) -> list[object]:
    sources = (part for path in inputs for part in ("--input", path))
    return [*JAXEMBED, "meta", *sources, "--output", output, *arguments]


def mean_score(table: Embeddings) -> float:
    return jaxembed.evaluate_similarity(table, [_TUNE.value, _REPORT.value]).mean


def scores(folder: Path) -> None:
    print_header(
        "Shared words, plain mean Spearman",
        "Table",
        "Seconds",
        "Tuning sets",
        "All sets",
        "Analogies",
    )
    tuning = len(given.find(_TUNE.value, {}))
    benchmarks = "--similarity", _TUNE.value, "--similarity", _REPORT.value, "--json"
    for method in ["concat", "average", "svd", "gcca", *_AUTOENCODERS]:
        arguments = "--method", method, "--vocabulary", "intersection", *benchmarks
        seconds, _, printed, _ = run(*command(_INPUTS.value, folder / "out.vec", *arguments))
        reports = json.loads(printed)["similarity"][0 if method == "concat" else -1 :]
        tables = [*_INPUTS.value, folder / "out.vec"][-len(reports) :]
        answered = jaxembed.evaluate(tables, analogy=_ANALOGY.value).analogy
        for report, analogies in zip(reports, answered, strict=True):
            tuned = float(np.mean([score["spearman"] for score in report["scores"][:tuning]]))
            name = Path(report["vectors"]).name
            print_row(
                [
                    name,
                    f"{seconds:.1f}" if name == method else "",
                    tuned,
                    report["mean"],
                    analogies.total.accuracy,
                ]
            )
    seconds, megabytes, *_ = run(*command(_INPUTS.value, folder / "out.vec"))
    print(f"\nThe default command: {seconds:.1f} s, {megabytes:.0f} MB")


def whitening(folder: Path) -> None:
    columns = "Tuning sets", "Tuning analogies", "All sets", "Analogies"
    print_header("The default method on the shared words", "`--whitening`", *columns)
    tables = [jaxembed.load(path) for path in _INPUTS.value]
    for strength in 0.6, 0.7, 0.8, 0.9, 1.0:
        table = jaxembed.combine(tables, vocabulary="intersection", whitening=strength).embeddings
        tuning, report = (
            jaxembed.evaluate_analogy(table, path).total.accuracy
            for path in (_TUNE_ANALOGY.value, _ANALOGY.value)
        )
        tuned = jaxembed.evaluate_similarity(table, _TUNE.value).mean
        print_row([strength, tuned, tuning, mean_score(table), report])


def missing(folder: Path) -> None:
    """Hides half the benchmarks' words from each source in turn, and from all but one."""
    print_header("Sources that lack words", "Flags", "None", "One source", "All but one")
    tables = [jaxembed.load(path) for path in _INPUTS.value]
    found = given.find([_TUNE.value, _REPORT.value], {})
    rated = [given.opened(path, given.RATINGS, None).entries([]) for path in found.values()]
    words = sorted({w.lower() for pairs in rated for pair in pairs for w in pair[:2]})
    hidden = set(np.random.default_rng(0).permutation(words)[::2])
    holed = [t.select(np.flatnonzero([w.lower() not in hidden for w in t.words])) for t in tables]
    shared = vocabulary.merge(tables, MetaOptions(vocabulary="intersection")).words

    def row(name: str, encoder: jaxembed.Encoder) -> None:
        def score(lacking: Callable[[int], bool]) -> float:
            table = encoder.apply((holed if lacking(n) else tables)[n] for n in range(len(tables)))
            return mean_score(table.select(table.find(shared, exact=True)))

        one = np.mean([score(number.__eq__) for number in range(len(tables))])
        others = np.mean([score(number.__ne__) for number in range(len(tables))])
        print_row([name, score(lambda _: False), float(one), float(others)])

    # No encoder sees the hidden words.
    row("`gcca`", encoder := jaxembed.combine(holed).encoder)
    width = sum(encoder.widths)  # Uncorrelated sources with mean 0 predict zeros.
    blind = meta.sources.Moments(jax.numpy.zeros(width), jax.numpy.eye(width))
    row("`gcca`, filled with zeros", dataclasses.replace(encoder, moments=blind))
    for method, noise in itertools.product(["aaeme", "caeme"], [0.0, 0.3]):
        encoder = jaxembed.combine(holed, method=method, source_noise=noise).encoder
        row(f"`{method} --source_noise {noise:g}`", encoder)


def race(folder: Path) -> None:
    import torch_autoencoder

    columns = "PyTorch loss", "Its seconds", "Our loss", "Our seconds", "Our epochs", "Times faster"
    print_header("Held-out loss (whole, reconstruction) on the same input", "Method", *columns)
    tables = [jaxembed.load(path) for path in _INPUTS.value]
    options = MetaOptions(vocabulary="intersection")
    encoder = jaxembed.combine(tables, options).encoder
    joined = standardized(encoder, tables, vocabulary.merge(tables, options).rows)
    joined = np.random.default_rng(0).permutation(joined)
    held, used = (
        [np.array(part) for part in meta.sources.split(rows, encoder.widths)]
        for rows in (joined[:2000], joined[2000:])
    )
    noisy = [np.array(part) for part in meta.masked(jax.random.key(0), held, 0.05)]
    present = np.ones((len(joined), len(tables)), bool)
    for method in _AUTOENCODERS:
        start = time.perf_counter()
        model = torch_autoencoder.train(method, used)
        their_seconds = time.perf_counter() - start
        theirs = torch_autoencoder.losses(model, noisy, held)
        for epochs in (1, 2, 4, 8, 16, 32):  # Each try starts afresh, compilation included.
            options = MetaOptions(method=method, epochs=epochs)
            jax.clear_caches()
            start = time.perf_counter()
            unsaved = RunOptions(), Checkpoint(None, RunOptions()), dict
            params, history = training.train(used, present[2000:], options, *unsaved)
            seconds = time.perf_counter() - start
            ours = meta.loss(params, noisy, meta.Batch(tuple(held), present[:2000]), options)
            if (reached := all(np.less_equal(ours, theirs))) or len(history) < epochs:
                break
        ratio = f"{their_seconds / seconds:.1f}" if reached else "not reached"
        their_text, our_text = ("{:.3f}, {:.3f}".format(*pair) for pair in (theirs, ours))
        times = f"{their_seconds:.1f}", our_text, f"{seconds:.1f}", len(history), ratio
        print_row([method, their_text, *times])


def scale(folder: Path) -> None:
    print_header(
        "The sources, and ten noisy copies of each", "Flags", "Words", "Seconds", "Peak MB"
    )
    generator = np.random.default_rng(0)
    for copies in (1, 10):
        paths = [folder / f"{number}.safetensors" for number in range(len(_INPUTS.value))]
        for source, path in zip(map(jaxembed.load, _INPUTS.value), paths, strict=True):
            vectors = np.repeat(source.vectors, copies, axis=0)
            vectors *= 0.5 + generator.random(vectors.shape, np.float32)
            words = [f"{word}/{copy}" for word in source.words for copy in range(copies)]
            jaxembed.save(Embeddings(words, vectors), path)
        for arguments in ("--method gcca", "--method aaeme --epochs 2"):
            output = folder / "out.safetensors"
            seconds, megabytes, *_ = run(*command(paths, output, *arguments.split()))
            count = len(jaxembed.load(output))
            print_row([f"`{arguments}`", f"{count:,}", f"{seconds:.1f}", round(megabytes)])


def main(_: Sequence[str]) -> None:
    parts = {part.__name__: part for part in (scores, whitening, missing, race, scale)}
    with tempfile.TemporaryDirectory() as folder:
        for name in _PARTS.value:
            parts[name](Path(folder))


if __name__ == "__main__":
    app.run(main)

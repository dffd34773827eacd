"""Checks every program of the product for H100s and TPUs, without either. Exits with 1 on a fault.

It runs the workflows on a CPU with an accelerator's sizes, and records all that JAX compiles, even
for single operations. Each program is then lowered for a TPU and compiled as `h100.py` describes.
A full run also fails if no job entered some function that compiles: add a job to `JOBS` for that.

    JAX_PLATFORMS=cpu python scripts/benchmarks/accelerators.py --jobs analogies --words 300000
"""

import ast
import contextlib
import dataclasses
import functools
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import h100
import harness
import jax
import numpy as np
from absl import app, flags, logging
from jax._src import compiler, pjit
from jax._src.lib import xla_client

import jaxembed
from jaxembed import Embeddings
from jaxembed.workflows.runtime import cluster, compiling, repeatable

# A program's name, a fault of it, and why that may stay.
ACCEPTED = {
    ("by_isometry", "waits in a loop"): "pairing the factors takes a few turns, once a fit",
    ("by_isometry", "floats collide"): "optax's pairing repeats only an index that it drops",
    **{
        (name, fault): reason
        for name in ("train_steps", "step")
        for fault, reason in [
            ("floats collide", "skip-gram adds multiples of a grid spacing, whose sums are exact"),
            ("product below float32", "skip-gram multiplies bfloat16 rows near the origin"),
        ]
    },
    ("_measure_rows", "autotuned"): "it only says whether rows are within 2% of a hyperboloid",
}


class Size(NamedTuple):
    words: int
    width: int

    def table(self, factors: int = 0, seed: int = 0) -> Embeddings:
        """Gives noisy copies of one random table, on so many hyperboloids."""
        rows, noise = (np.random.default_rng(n).normal(size=self) for n in (0, 1 + seed))
        rows = (rows + noise / 4) / self.width**0.5
        words = [f"w{n}" for n in range(self.words)]
        if not factors:
            return Embeddings(words, rows)
        points = rows.reshape(self.words, factors, -1)
        points[..., -1] = np.sqrt(1 + np.sum(points[..., :-1] ** 2, axis=-1))
        return Embeddings(words, points.reshape(self), "lorentz", factors)

    def pairs(self) -> list[tuple[str, str]]:
        return [(f"w{n}", f"w{n}") for n in range(min(self.words, 5000))]


def align(size: Size, factors: int = 0, **settings: Any) -> None:
    jaxembed.align(size.table(factors), size.table(factors, 1), size.pairs(), **settings)


def align_blind(size: Size) -> None:
    hidden = Embeddings(range(size.words), np.random.default_rng(9).normal(size=size))
    jaxembed.align(size.table(), hidden, method="procrustes", starts=1, force=True)


def hierarchy(size: Size) -> None:
    pairs = [(n, n // 3) for n in range(1, size.words)]
    jaxembed.embed_hierarchy(pairs, steps=1)
    jaxembed.plot_hierarchy(pairs[:20])


def original_cca(size: Size) -> None:
    jaxembed.project_vectors(size.table(), size.table(seed=1), size.pairs(), 0.5)
    jaxembed.project_vectors_to_lang2(size.table(), size.table(seed=1), size.pairs())


def combine(size: Size, **settings: Any) -> None:
    jaxembed.combine([size.table(), size.table(2).select(np.arange(9, size.words))], **settings)


def query(size: Size, factors: int = 0) -> None:
    table, words = size.table(factors), ["w0", "w1", "w2", "w3"]
    jaxembed.most_similar(table, words)
    jaxembed.analogy(table, *words[:3])
    jaxembed.similarity(table, *words[:2])
    jaxembed.evaluate(table, similarity=[("w0", "w1", 1), ("w0", "w2", 2)], analogy={"": [words]})
    jaxembed.embed_documents(table, [words])
    jaxembed.embed_documents(table, [words], center=False)
    jaxembed.plot_words(table, words)
    jaxembed.convert(table, model="ball" if factors else None)


def translate(size: Size) -> None:
    jaxembed.translate(size.table(), size.table(seed=1), "w0")
    jaxembed.evaluate_translation(size.table(), size.table(seed=1), size.pairs())
    with contextlib.suppress(jaxembed.InputError):
        jaxembed.translate(
            size.table(), Embeddings(size.table().words, -size.table().vectors), "w0"
        )


def analogies(size: Size) -> None:
    """As many questions and distinct words as Google's set has."""
    questions = np.random.default_rng(0).integers(min(905, size.words), size=(19_544, 3))
    jaxembed.Lookup(size.table()).answers([f"w{n}" for n in three] for three in questions)


def own_jit(size: Size) -> None:
    """Pure functions and gradients that only a user compiles."""
    x, points = size.table().vectors, size.table(1).vectors
    repeatable.jit(jax.grad(jaxembed.rcsls.loss, (0, 1, 2, 3)))(x[:1024], x[:1024], x, x)
    optimizer = jaxembed.riemannian.adam(0.1, warn=False)  # Callbacks need the real backend.
    repeatable.jit(optimizer.update)(points, optimizer.init(points), points)


def skipgram(size: Size, **settings: Any) -> None:
    text = (np.random.default_rng(0).zipf(1.2, (size.words, 20)) % size.words).astype(str).tolist()
    options = jaxembed.SkipgramOptions(dimension=size.width, epochs=1, min_count=1, shares=4)
    jaxembed.train_skipgram(text, options, progress=False, **settings)


def skipgram_on_hosts(size: Size) -> None:
    """Takes the paths of a process that has peers."""
    with mock.patch.object(cluster, "has_peers", return_value=True):
        skipgram(size, devices=4)


def own_skipgram(size: Size) -> None:
    """The step on a whole table, as users compile it."""
    options = jaxembed.SkipgramOptions(dimension=size.width, shares=4)
    sampler = jaxembed.Sampler(jaxembed.read_corpus([range(size.words)], 1), options)
    counts = sampler.kept_counts
    state = repeatable.jit(jaxembed.skipgram.init, "options")(
        jax.random.key(0), counts, counts, options
    )
    batch = next(jaxembed.batches(sampler, 0))
    repeatable.jit(jaxembed.skipgram.step, "options")(state, batch, 0.1, options)


JOBS: dict[str, Callable[[Size], object]] = {
    "align": align,
    "align_cca": functools.partial(align, method="cca", self_learning=1),
    "align_rcsls": functools.partial(align, method="rcsls", self_learning=0),
    "align_procrustes": functools.partial(align, method="procrustes"),
    "align_blind": align_blind,
    "align_lorentz": functools.partial(align, factors=2),
    "original_cca": original_cca,
    "hierarchy": hierarchy,
    "gcca_whitened": functools.partial(combine, whitening=1),
    "subwords": lambda size: jaxembed.convert(size.table(1), subwords=True, subword_blend=0.5),
    **{m: functools.partial(combine, method=m) for m in ("gcca", "svd", "concat", "average")},
    **{
        f"{method}_{count}": functools.partial(combine, method=method, epochs=1, devices=count)
        for method in ("daeme", "caeme", "aaeme")
        for count in (1, 4)
    },
    "query": query,
    "query_lorentz": functools.partial(query, factors=2),
    "translate": translate,
    "analogies": analogies,
    "own_jit": own_jit,
    "own_skipgram": own_skipgram,
    "skipgram_factors": functools.partial(skipgram, devices=4, factors=2, window_size=10),
    "skipgram_on_hosts": skipgram_on_hosts,
    "skipgram_flat": functools.partial(skipgram, geometry="euclidean", distribution_power=0.75),
    **{f"skipgram_{count}": functools.partial(skipgram, devices=count) for count in (1, 4)},
}


@dataclasses.dataclass
class Program:
    """Something that JAX compiled, and how often it was called; once, if compiled ahead of time."""

    name: str
    lower: Callable[..., Any]
    options: dict[str, Any]
    calls: int = 0

    def module(self, platform: str) -> Any:
        return self.lower(lowering_platforms=(platform,)).stablehlo()

    def faults_when_lowered(self) -> set[str]:
        """Finds what needs no CUDA. Raises if the program cannot be lowered for a TPU."""
        text = str(self.module("tpu"))
        products = re.findall(r"stablehlo\.(?:dot|convolution).*", text)
        faults = {
            "product below float32": any(
                "HIGHEST, HIGHEST" not in line or "f16>" in line for line in products
            ),
            "autotuned": (
                products or re.search(r"stablehlo\.reduce.*applies stablehlo.add.*f32", text)
            )
            and not repeatable.NO_AUTOTUNING.items() <= self.options.items(),
        }
        return {fault for fault, found in faults.items() if found}


def record(job: Callable[[], Any]) -> list[Program]:
    """Runs a job on the CPU as it would run on a GPU. JAX has no public way to watch it compile."""
    programs: dict[Any, Program] = {}
    lower = pjit._pjit_lower

    def watched(*arguments: Any, **keywords: Any) -> Any:
        lowered = lower(*arguments, **keywords)
        again = functools.partial(lower, *arguments, **keywords)
        program = Program(lowered._name, again, dict(lowered._compiler_options_kvs))
        program.name = re.sub(r"^jit[(_]|\)$", "", program.name)
        programs.setdefault((arguments[0], len(lowered._device_list)), program).calls += 1
        return lowered

    jax.clear_caches()
    compiling.compile_spmd.cache_clear()
    try:
        with (
            mock.patch.object(pjit, "_pjit_lower", watched),
            mock.patch.object(pjit, "_get_fastpath_data", return_value=None),  # Shows every call.
            mock.patch.object(jax, "default_backend", return_value="gpu"),
        ):
            job()
    finally:
        jax.clear_caches()  # They hold traces with an accelerator's sizes.
        compiling.compile_spmd.cache_clear()
    return list(programs.values())


def compile_for_cards(program: Program) -> tuple[int, h100.Block, int]:
    """Gives the number of cards, what each launches, and the bytes that each needs."""
    module = program.module("cuda")
    count = module.operation.attributes["mhlo.num_partitions"].value
    cards = h100.cards(count)
    settings = compiler.get_compile_options(1, count, np.array([cards]), program.options)
    compiled = cards[0].client.compile(module, xla_client.DeviceList(cards), settings)
    entry = h100.read(compiled.hlo_modules()[0].to_string())
    return count, entry, h100.bytes_held(compiled.get_compiled_memory_stats())


def check(program: Program) -> tuple[list[Any], set[str]]:
    """Gives a program's cells of the table, and its faults."""
    count, entry, memory = compile_for_cards(program)
    colliding = sum(kernel.collides for block in entry.walk() for kernel in block.kernels)
    found = {
        "waits in a loop": any(block.waits for inner in entry.inner for block in inner.walk()),
        "floats collide": colliding,
        "out of memory": memory > h100.BYTES,
    }
    faults = program.faults_when_lowered() | {fault for fault in found if found[fault]}
    kernels = entry.total(lambda block: len(block.kernels) + len(block.collectives))
    waits = entry.total(lambda block: len(block.waits))
    cells = [count, program.calls, kernels, waits, colliding, round(memory / 1e6)]
    return cells, faults


@contextlib.contextmanager
def unentered() -> Iterator[set[str]]:
    """Gives the product's functions that compile something, and takes out each that is entered."""
    names = {}
    for path in Path(jaxembed.__file__).parent.rglob("*.py"):
        tree, signs = ast.parse(path.read_text()), {"jit", "pmap", "repeatable", "compile_spmd"}
        for node in tree.body:
            if isinstance(node, ast.Assign) and _words(node.value) & signs:
                signs |= _words(node.targets[0])
        signs |= {"jnp", "lax"} if "workflows" in path.parts else set()
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef) and _words(node) & signs:
                first = min(each.lineno for each in [node, *node.decorator_list])
                names[str(path), first] = f"{path}:{first} {node.name}"
    left, events = set(names.values()), sys.monitoring

    def entered(code: Any, _: int) -> Any:
        left.discard(names.get((code.co_filename, code.co_firstlineno)))
        return events.DISABLE

    events.use_tool_id(events.COVERAGE_ID, __name__)
    events.register_callback(events.COVERAGE_ID, events.events.PY_START, entered)
    events.set_events(events.COVERAGE_ID, events.events.PY_START)
    yield left
    events.free_tool_id(events.COVERAGE_ID)


def _words(tree: ast.AST) -> set[str]:
    return {getattr(node, "id", getattr(node, "attr", "")) for node in ast.walk(tree)} - {""}


def main(_: list[str]) -> int:
    given, failed = flags.FLAGS, False
    jax.config.update("jax_num_cpu_devices", 4)
    logging.set_verbosity(logging.ERROR)
    size = Size(given.words, given.width)
    columns = "job", "program", "cards", "calls", "kernels", "waits", "colliding", "MB", "faults"
    harness.print_header(
        "For each call of a program; a loop that the data end counts once",
        *columns,
    )
    with unentered() as missed:
        for job in given.jobs:
            for program in record(functools.partial(JOBS[job], size)):
                if re.search(given.programs, program.name):
                    cells, faults = check(program)
                    notes = {fault: ACCEPTED.get((program.name, fault)) for fault in sorted(faults)}
                    failed |= not all(notes.values())
                    shown = (f"({f}: {why})" if why else f.upper() for f, why in notes.items())
                    if faults or cells[2] > 1:
                        harness.print_row([job, program.name, *cells, ", ".join(shown)])
    for name in sorted(missed) if set(given.jobs) == set(JOBS) else []:
        print(f"No job enters {name}")
        failed = True
    return int(failed)


if __name__ == "__main__":
    flags.DEFINE_list("jobs", list(JOBS), "Which jobs to run.")
    flags.register_validator("jobs", lambda jobs: set(jobs) <= set(JOBS), f"Use {', '.join(JOBS)}.")
    flags.DEFINE_string("programs", "", "Check only programs whose names match this expression.")
    flags.DEFINE_integer("words", 20_000, "The rows of each table.")
    flags.DEFINE_integer("width", 300, "Their width, which must be even.")
    app.run(main)

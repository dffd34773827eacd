"""Failing disks, pipes, little memory and wrong arguments, through every command and function."""

import dataclasses
import errno
import itertools
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from corpora import two_languages

import jaxembed
from jaxembed import Embeddings, InputError, options
from jaxembed.cli import COMMANDS, main
from jaxembed.host import memory
from jaxembed.io import native, outputs
from jaxembed.workflows import convert
from jaxembed.workflows.align import maps
from jaxembed.workflows.combine import encoder as encoders

EN, DE, PAIRS = two_languages(80, 4)
WRITERS = {
    "skipgram": "--input corpus.txt --output out --dimension 8 --epochs 1 --loss_log out.tsv",
    "hierarchy": "--input tree --output out --steps 0",
    "align": "--source en.vec --target de.vec --dictionary pairs --method cca --output out",
    "project_vectors": "en.vec de.vec pairs out 0.5",
    "project_vectors_to_lang2": "en.vec de.vec pairs out.matrix out1.txt out2.bin",
    "meta": "--input en.vec --input other.vec --output out",
    "apply": "--map fitted.map.safetensors --input en.vec --output out.vec.gz",
    "convert": "--input en.vec --output out.safetensors",
    "embed": "--vectors en.vec --input pairs --output out.npy",
    "plot": "--vectors en.vec --output out.png en1",
}
OTHER = Embeddings(EN.words, DE.vectors)


@pytest.fixture(autouse=True)
def inputs(corpus_file, write, monkeypatch):
    monkeypatch.chdir(corpus_file.parent)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    for name, table in {"en.vec": EN, "de.vec": DE, "other.vec": OTHER}.items():
        jaxembed.save(table, name)
    write("".join(f"{a} {b}\n" for a, b in PAIRS), "pairs")
    write("cat pet\ndog pet\n", "tree")


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_every_command_that_writes_is_listed():
    queries = {"translate", "neighbors", "analogy", "broader", "narrower", "is_a"}
    assert COMMANDS.keys() - WRITERS == {"demo", "evaluate", *queries}


@pytest.mark.parametrize("command", WRITERS)
def test_a_disk_that_fills_during_any_output_leaves_the_old_ones(command, monkeypatch, capsys):
    if command == "apply":
        main(["align", *WRITERS["align"].replace("output out", "output fitted").split()])
    arguments, fsync = [command, *WRITERS[command].split()], os.fsync
    assert main(arguments) == 0
    written = list(Path().glob("out*"))
    for path in written:
        path.write_text(f"old {path}")
    before = contents()
    for failing in range(len(written)):

        def fill_up(file, calls=itertools.count(-failing)):  # noqa: B008
            if not next(calls):
                raise OSError(errno.ENOSPC, "No space left on device")
            fsync(file)

        monkeypatch.setattr(os, "fsync", fill_up)
        assert main(arguments) == 1
        assert "No space left" in capsys.readouterr().err.splitlines()[-1]
        for checkpoint in Path().glob("*.resume.*"):
            checkpoint.unlink()
        assert contents() == before


def shell(line):
    line = line.replace("jaxembed", f"{sys.executable} -m jaxembed")
    return subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True)


def test_a_real_limit_on_file_size_leaves_the_old_output(write):
    write("old", "out.vec")
    before, result = (
        contents(),
        shell("ulimit -f 1; jaxembed convert --input en.vec --output out.vec"),
    )
    assert (result.returncode, result.stderr.count(b"\n")) == (1, 1)
    assert contents() == before


def test_commands_read_pipes_and_write_to_them():
    train = "jaxembed skipgram --dimension 8 --epochs 1 --input - --output - < corpus.txt"
    piped = shell(f"{train} | jaxembed convert --input - --output /dev/stdout --limit 2")
    assert [len(line.split()) for line in piped.stdout.splitlines()] == [2, 9, 9]
    named = shell("jaxembed convert --input <(cat en.vec) --output >(cat) | cat")
    assert named.stdout == Path("en.vec").read_bytes()
    assert len(os.listdir()) == 6


def run_with_broken_pipe(stream_name, *arguments):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with open(write_end, "wb") as pipe:
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream_name: pipe}
        return subprocess.run([sys.executable, "-m", "jaxembed", *arguments], **streams)


def test_help_into_a_closed_pipe_is_quiet():
    result = run_with_broken_pipe("stdout", "--help")
    assert (result.returncode, result.stderr) == (141, b"")


def test_training_survives_a_closed_stderr():
    assert run_with_broken_pipe("stderr", "skipgram", *WRITERS["skipgram"].split()).returncode == 0
    assert len(jaxembed.load("out.csv")) == 40


INTERRUPT_AT_IMPORT = """
import runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
class Finder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            sys.meta_path.remove(self)
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise {error}
sys.meta_path.insert(0, Finder())
runpy.run_module("jaxembed", run_name="__main__")
"""


@pytest.mark.skipif(sys.version_info < (3, 15), reason="needs lazy imports")
@pytest.mark.parametrize(
    ("module", "error"), [("logging", ""), ("absl", ""), ("numpy", "ImportError")]
)
def test_ctrl_c_during_an_import_prints_no_traceback(module, error):
    code = INTERRUPT_AT_IMPORT.format(module=module, error=error)
    command = [sys.executable, "-c", code, "convert", *WRITERS["convert"].split()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 130
    assert result.stderr in ("", "jaxembed: interrupted\n")


def test_a_full_stdout_is_one_line():
    assert shell("jaxembed convert --help > /dev/full").stderr.count(b"\n") == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("neighbors --vectors en.vec --json false en1", "--nojson"),
        ("neighbors --vectors en.vec --vectors de.vec en1", "more than once"),
        ("analogy --vectors en.vec en1 en2", "expected A B C"),
        ("analogy --vectors en.vec --variant 3 a b c", "at most 2"),
        ("evaluate --vectors en.vec", "one of --similarity"),
        ("evaluate --vectors en.vec --translation pairs", "--target"),
        ("align --source en.vec --target de.vec --output -", "several files"),
        ("align --source en.vec --target de.vec --output o --ratio 1.5", "at most 1"),
        ("project_vectors en.vec de.vec pairs o 0", "above 0"),
        ("project_vectors en.vec de.vec pairs o nan", "finite"),
        ("convert --input . --output o.vec", "Is a directory"),
        ("convert --input en.vec --output o.npy", "suffix"),
        ("plot --output o.png", "give one of"),
        ("plot --output o.png --loss_log l --top 3", "--top would have no effect"),
        ("evaluate --vectors en.vec --similarity pairs --variant 2", "--variant would have no"),
        ("evaluate --vectors en.vec --analogy pairs --retrieval nearest", "without --translation"),
        ("align --source en.vec --target other.vec --output o --columns 1,2", "--columns would"),
        ("skipgram --input corpus.txt --output o --burnin_lr 0.5", "without --burnin_epochs"),
        ("skipgram --input corpus.txt --output o --keep_start 0.5", "without --start_from"),
        ("meta --input en.vec --input en.vec --output o --epochs 3", "--epochs would have no"),
        ("meta --input en.vec --input en.vec --output o --resume", "with --method gcca"),
        (
            "meta --input en.vec --input en.vec --output o --method cae --agreement_weight 2",
            "no effect",
        ),
        ("skipgram --input corpus.txt --output - --resume", "output file"),
        ("skipgram --input corpus.txt --output o --processes 2", "give all of"),
        (
            "skipgram --input corpus.txt --output o --shares 999 --dimension 99999",
            "lower --shares",
        ),
        ("meta --input en.vec --input other.vec --output o --loss_log l", "closed form"),
    ],
)
def test_a_mistake_ends_in_one_line_that_says_what_to_do(line, cause, capsys):
    before = contents()
    assert main(line.split()) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert contents() == before


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        ("skipgram --input corpus.txt --output o --dimension 10000", "--dimension"),
        (
            "meta --input en.vec --input other.vec --output o --method aaeme --dimension 999",
            "--dimension",
        ),
        ("convert --input wide.vec --output o.bin", "--limit"),
        ("convert --input wide.csv --output o.bin", "--limit"),
    ],
)
def test_what_cannot_fit_names_the_flag_to_lower(line, flag, monkeypatch, capsys):
    for name in "wide.vec", "wide.csv":
        jaxembed.save(Embeddings(EN.words, np.ones((80, 4000))), name)
    monkeypatch.setattr(memory, "capacity", lambda: 10**6)
    assert main(line.split()) == 1
    assert flag in capsys.readouterr().err.partition("GB of memory")[2]


def test_a_device_that_runs_out_of_memory_is_one_line(monkeypatch, capsys):
    import jax.numpy as jnp

    monkeypatch.setattr(
        convert, "convert", lambda *_, **__: jnp.ones((2**24, 2**22)).block_until_ready()
    )
    assert main(["convert", "--input", "en.vec", "--output", "o.vec"]) == 1
    assert "out of memory; lower --limit" in capsys.readouterr().err


CLASSES = [getattr(options, name) for name in options.__all__ if name.endswith("Options")]


@pytest.mark.parametrize(
    "bad", [math.nan, math.inf, 10**400, -(10**40), "many", [[1]], 1j], ids=type
)
def test_every_field_of_every_options_class_refuses_nonsense(bad):
    for kind in CLASSES:
        for field in dataclasses.fields(kind):
            if field.name in ("columns", "text_column") and bad == "many":  # A header's name.
                continue
            with pytest.raises(InputError, match=f"`{field.name}`"):
                kind(**{field.name: bad})


@pytest.mark.parametrize(
    "call",
    [
        lambda: jaxembed.load(3),
        lambda: jaxembed.load(""),
        lambda: jaxembed.load("a\0b"),
        lambda: jaxembed.save("o.vec", EN),
        lambda: Embeddings("ab", [[1], [2]]),
        lambda: Embeddings([1.5, None], [[1], [2]]),
        lambda: Embeddings(["a", "b"], [[1], [2, 3]]),
        lambda: Embeddings(["a"], [[1]], counts=[-1]),
        lambda: Embeddings(["a"], [[1, 2]], "lorentz", 0),
        lambda: jaxembed.train_skipgram(None),
        lambda: jaxembed.train_skipgram([1, 2]),
        lambda: jaxembed.train_skipgram("corpus.txt", {"epochs": 1}),
        lambda: jaxembed.read_corpus("corpus.txt", -1),
        lambda: jaxembed.align(EN.vectors, DE.vectors, PAIRS),
        lambda: jaxembed.align(EN, DE, [1, 2]),
        lambda: jaxembed.align(EN, DE, dict(PAIRS).keys()),
        lambda: jaxembed.align(EN, DE, PAIRS, jaxembed.MetaOptions()),
        lambda: jaxembed.project_vectors(EN, DE, PAIRS, None),
        lambda: jaxembed.combine(EN),
        lambda: jaxembed.apply(None, EN),
        lambda: jaxembed.translate(EN, DE, [1.5]),
        lambda: jaxembed.evaluate_similarity(EN, [("en1", "en2", "high")]),
        lambda: jaxembed.Lookup(EN).neighbors("en1", 0),
        lambda: jaxembed.Lookup(EN).near(np.ones((1, 3))),
        lambda: jaxembed.Lookup(EN).near(np.full((1, 4), np.nan)),
        lambda: jaxembed.embed_documents(EN, [1.5]),
        lambda: jaxembed.plot_words(EN, []),
        lambda: jaxembed.riemannian.adam(0.1, b1=1),
        lambda: jaxembed.riemannian.sgd(math.nan),
    ],
)
def test_a_wrong_argument_raises_our_error(call):
    with pytest.raises(InputError):
        call()


@pytest.mark.parametrize(
    "damage", [lambda a: a[:-1], lambda a: a * np.nan, None], ids=["cut", "nan", "lost"]
)
def test_a_map_or_encoder_with_any_damaged_tensor_is_refused_on_use(damage):
    fitted = jaxembed.align(EN, DE, PAIRS, jaxembed.AlignOptions(method="procrustes")).map
    encoder = jaxembed.combine([EN, OTHER]).encoder
    for stored, tables in [
        (maps.to_stored(fitted), [EN]),
        (encoders.to_stored(encoder), [EN, OTHER]),
    ]:
        for name in [name for name in stored.arrays if "target" not in name]:
            arrays = {n: a for n, a in stored.arrays.items() if n != name}
            arrays |= {name: damage(stored.arrays[name])} if damage else {}
            outputs.write_files({"m.safetensors": native.writer(stored._replace(arrays=arrays))})
            with pytest.raises(InputError):
                jaxembed.apply("m.safetensors", tables)

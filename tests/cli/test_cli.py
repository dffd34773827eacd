import collections
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from corpora import hyperboloid_error

from jaxembed import load
from jaxembed.cli import COMMANDS, main
from jaxembed.workflows import demo
from jaxembed.workflows.runtime import compiling
from jaxembed.workflows.train import skipgram as workflow

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)


def test_minkowskis_example_runs_unchanged_and_gives_its_layout(corpus_file, capsys):
    corpus_file.rename("textfile.txt")
    example = (
        "-input textfile.txt -output embeddings -dimension 50 -start-lr 0.1 -end-lr 0 -epochs 3 "
        "-min-count 15 -t 1e-5 -window-size 10 -number-negatives 10 -threads 64"
    )
    assert main(["skipgram", *example.split()]) == 0
    rows = [line.split(" ") for line in Path("embeddings.csv").read_text().splitlines()]
    assert (len(rows), {len(row) for row in rows}) == (40, {51})
    assert hyperboloid_error(np.array([row[1:] for row in rows], float)) < 4e-7
    out, err = capsys.readouterr()
    assert not out
    assert all(part in err for part in ["words/s", "rate 0.0", "loss ", " left"])


@pytest.mark.parametrize("spell", ["-{}".format, lambda name: "--" + name.replace("-", "_")])
def test_every_minkowski_flag_overrides_the_preset_in_both_spellings(monkeypatch, spell):
    seen = []
    monkeypatch.setattr(workflow, "train_skipgram", lambda _, options, **rest: seen.append(options))
    values = {
        "min-count": 2, "t": 0.5, "start-lr": 0.3, "end-lr": 0.2, "burnin-lr": 0.1,
        "max-step-size": 0.7, "dimension": 7, "window-size": 3, "init-std-dev": 0.4,
        "burnin-epochs": 4, "epochs": 6, "number-negatives": 8, "distribution-power": 0.6,
        "checkpoint-interval": 9, "seed": -3,
    }  # fmt: skip
    base = ["skipgram", spell("input"), "a", spell("output"), "b", "--preset", "minkowski"]
    assert main(base) == 0
    assert main([*base, *(x for name, v in values.items() for x in (spell(name), str(v)))]) == 0
    original = [5, 1e-4, 0.05, 0.05, 0.05, 2, 100, 5, 0.1, 0, 5, 5, 0.5, -1, 1]
    for options, wanted in zip(seen, [original, list(values.values())], strict=True):
        assert [getattr(options, name.replace("-", "_")) for name in values] == wanted
        assert (options.window_weighting, options.rate_power, options.shift) == ("flat", 0, None)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-dimension 1", "--dimension"),
        ("-dimension 1e3", "dimension"),
        ("--factors 3", "--factors 3"),
        ("--factors 2 --geometry euclidean", "--factors"),
        ("--geometry flat", "one of lorentz, euclidean"),
        ("-init-std-dev 0", "above 0"),
        ("-init-std-dev 5", "lower it"),
        ("-start-lr nan", "finite"),
        ("-threads 0", "at least 1"),
        ("-epochs 0", "--epochs"),
        ("--preset other", "minkowski"),
        ("--epoch 3", "did you mean --epochs"),
        ("--progress false", "--noprogress"),
        ("stray", "unexpected argument"),
        ("-seed", "Missing value"),
        ("--input absent.txt", "absent.txt: no such file"),
        ("--output corpus.txt", "replace an input"),
        ("--output absent/v", "does not exist"),
        ("--output ./", "file name"),
        ("-min-count 9999", "lower --min_count"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(corpus_file, capsys, arguments, cause):
    assert main(["skipgram", "--input", "corpus.txt", "--output", "v", *arguments.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert os.listdir() == ["corpus.txt"]


@pytest.mark.usefixtures("as_users_compile")
def test_the_command_on_three_devices_and_the_function_give_the_same_bytes(corpus_file):
    flags = "--input corpus.txt --output v.safetensors --epochs 1 --shares 3 --devices 3"
    assert python(SCRIPTS / "skipgram.py", *flags.split()).returncode == 0
    call = "train_skipgram('corpus.txt', epochs=1, shares=3, output='w.safetensors')"
    assert python("-c", f"import jaxembed; jaxembed.{call}").returncode == 0
    assert Path("v.safetensors").read_bytes() == Path("w.safetensors").read_bytes()
    counts = collections.Counter(corpus_file.read_text().split())
    assert load("v.safetensors").counts.tolist() == sorted(counts.values(), reverse=True)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_launcher_prints_help_without_loading_jax(command):
    result = python("-X", "importtime", SCRIPTS / f"{command}.py", "--help")
    assert result.stdout.startswith(f"usage: jaxembed {command}")
    assert not {"jax", "numpy"} & {line.split()[-1] for line in result.stderr.splitlines()}


def test_the_package_runs_as_a_module():
    assert all(command in python("-m", "jaxembed").stdout for command in COMMANDS)


def test_evaluate_prints_coverage_beside_the_score(write, capsys):
    write("a 1 0\nb 1 1\nc 0 2\nd -1 0\n", "v.vec"), write("a b 3\na c 2\na d 1\na z 0\n", "s.txt")
    arguments = ["evaluate", "--vectors", "v.vec", "--similarity", "s.txt"]
    assert main(arguments) == 0
    assert capsys.readouterr().out.splitlines()[1].split()[:5] == [
        "s.txt",
        "3",
        "of",
        "4",
        "1.0000",
    ]
    assert main([*arguments, "--json", "--limit", "2"]) == 0
    (score,) = json.loads(capsys.readouterr().out)["similarity"][0]["scores"]
    assert score == {
        "benchmark": "s.txt",
        "spearman": None,
        "interval": {"low": None, "high": None},
        "found": 1,
        "pairs": 4,
        "built": 0,
    }


def test_words_print_on_a_console_that_lacks_their_letters(write):
    write("a 1 0\nzoë 0 1\n", "v.vec")
    command = [SCRIPTS / "translate.py", "--source", "v.vec", "--target", "v.vec", "a"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert b"zo\\xeb" in subprocess.check_output([sys.executable, *command], env=environment)


def test_demo_finds_sensible_neighbours(monkeypatch, capsys):
    monkeypatch.setattr(demo, "_EPOCHS", 6)
    monkeypatch.setitem(compiling._CPU_OPTIONS, "xla_backend_optimization_level", 3)
    monkeypatch.setitem(compiling._CPU_OPTIONS, "xla_llvm_disable_expensive_passes", False)
    # Past the cache, which would hand these optimised programs to later tests.
    monkeypatch.setattr(compiling, "compile_spmd", compiling.compile_spmd.__wrapped__)
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    rows = {line.split()[0]: line for line in printed.splitlines() if line}
    assert any(word in rows["year"] for word in ("month", "day"))
    assert "raise" in rows["exception"]

"""Large and over-limit inputs: how soon they are read or refused, and in how much memory."""

import gzip
import itertools
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from absl import app, flags
from harness import JAXEMBED, make_tables, run

_CORPUS = flags.DEFINE_string("corpus", None, "Text to make a line of 1 GB from.", required=True)
_VECTORS = flags.DEFINE_string("vectors", None, "A large word2vec text file.", required=True)
_PARTS = flags.DEFINE_list("parts", "refusals,line,load", "The tables to make.")

_TIME_LOAD = """
import sys, time
from jaxembed import load
start = time.perf_counter()
vectors = load(sys.argv[1]).vectors
print(time.perf_counter() - start, len(vectors), vectors.nbytes / 2**20)
"""

Rows = Iterator[Sequence[object]]


def refusals(folder: Path) -> Rows:
    def packed(name: str, unit: bytes) -> Path:
        """4 GB of `unit`, compressed."""
        (folder / name).write_bytes(gzip.compress(unit * (2**24 // len(unit))) * 256)
        return folder / name

    def plain(name: str, content: bytes) -> Path:
        (folder / name).write_bytes(content)
        return folder / name

    tensor = {"dtype": "F32", "shape": [2**40, 300], "data_offsets": [0, 1200 * 2**40]}
    claim = json.dumps({"vectors": tensor}).encode()
    small, output = plain("small.vec", b"a 1 2\nb 2 1\n"), ["--output", folder / "out.vec"]
    vectors = {
        "A vector line of 4 GB": packed("line.vec.gz", b"0 "),
        "A row of 200,000 numbers": plain("wide.vec", b"a" + b" 1" * 200_000),
        "A text header of 10^12 rows": plain("rows.vec", b"1000000000000 300\n"),
        "A binary header of width 10^12": plain("wide.bin", b"1 1000000000000\n"),
        "A native tensor of 2^40 rows": plain(
            "a.safetensors", len(claim).to_bytes(8, "little") + claim
        ),
        "A native header of 2^60 bytes": plain("b.safetensors", (2**60).to_bytes(8, "little")),
    }
    commands = {name: ["convert", "--input", path, *output] for name, path in vectors.items()}
    commands["A corpus token of 4 GB"] = ["skipgram", "--input", packed("t.gz", b"a"), *output]
    evaluate = ["evaluate", "--vectors", small, "--similarity"]
    commands["A benchmark of 4 GB"] = [*evaluate, packed("pairs.gz", b"a b 1\n")]
    commands["A benchmark line of 4 GB"] = [*evaluate, folder / "line.vec.gz"]
    for name, command in commands.items():
        seconds, megabytes, *_ = run(*JAXEMBED, *command, status=1)
        yield name, f"{seconds:.1f}", round(megabytes)


def line(folder: Path) -> Rows:
    text = Path(_CORPUS.value).read_bytes().replace(b"\n", b" ")
    with (folder / "line.txt").open("wb") as file:
        file.writelines(itertools.repeat(text, -(-(2**30) // len(text))))
    paths = "--input", folder / "line.txt", "--output", folder / "out.bin"
    seconds, megabytes, *_ = run(*JAXEMBED, "skipgram", *paths, "--epochs", 1)
    yield "A corpus of 1 GB on one line, 1 epoch", f"{seconds:.1f}", round(megabytes)


def load(folder: Path) -> Rows:
    with open(_VECTORS.value, "rb") as whole, (folder / "tenth.vec").open("wb") as tenth:
        tenth.writelines(itertools.islice(whole, int(whole.readline().split()[0]) // 10))
    for path in folder / "tenth.vec", _VECTORS.value:
        _, megabytes, printed, _ = run(sys.executable, "-c", _TIME_LOAD, path)
        seconds, rows, matrix = map(float, printed.split())
        yield f"{rows:,.0f}", f"{rows / seconds:,.0f}", round(matrix), round(megabytes)


def main(_: Sequence[str]) -> None:
    parts = {
        "refusals": (refusals, "Input", "Seconds", "Peak MB"),
        "line": (line, "Input", "Seconds", "Peak MB"),
        "load": (load, "Rows", "Rows a second", "Matrix MB", "Peak MB"),
    }
    make_tables(parts, _PARTS.value)


if __name__ == "__main__":
    app.run(main)

"""The manual's examples run, and its reference is current."""

import os
import re
import shlex
from importlib.util import find_spec
from pathlib import Path

import pytest
from corpora import topic_sentences, two_languages

import jaxembed
from jaxembed.cli import COMMANDS, main, usage

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
EXAMPLES = sorted(page for page in PAGES if "```python" in page.read_text())


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(p, marks=[pytest.mark.gensim] * ("to_gensim(" in p.read_text()))
        for p in EXAMPLES
    ],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path, write, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    en, de, pairs = two_languages()
    words = ["house", "water", "a0", "a1", "b0", *en.words[5:]]
    tables = {"en.vec": en, "a.vec": en, "b.vec": de, "vectors.safetensors": en}
    for name, table in tables.items():
        jaxembed.save(jaxembed.Embeddings(words, table.vectors), name)
    jaxembed.save(de, "de.vec")
    for name, part in [("train.tsv", pairs[:300]), ("test.tsv", pairs[300:])]:
        write("".join(f"{a}\t{b}\n" for a, b in part), name)
    text = "\n".join(map(" ".join, topic_sentences(400)))
    write(text.replace("d0", "house").replace("d1", "houses"), "corpus.txt")
    write(": section\nhouse water a0 a1\n", "questions.txt")
    write("a0 a1 9\na0 b0 1\na1 b0 2\n", "ratings.txt")
    write("guide dog\tdog\ndog\tmammal\ncat\tmammal\nmammal\tanimal\n", "animals.tsv")

    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL):
        # geoopt needs PyTorch, which only the benchmark extra installs.
        if language == "python" and ("import geoopt" not in code or find_spec("geoopt")):
            exec(code, {})
        for line in re.findall(r"^jaxembed (.*)", code, re.MULTILINE):
            assert main(shlex.split(line)) == 0, line


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_lists_the_current_flags(command):
    assert usage(command) in (ROOT / "docs" / "reference.md").read_text()

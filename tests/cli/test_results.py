"""A function's result prints as its command does."""

import pytest
from corpora import two_languages

import jaxembed
from jaxembed.cli import main

EN, DE, PAIRS = two_languages(80, 4)
CALLS = {
    "neighbors --vectors en.vec en1 en2": lambda: jaxembed.find_neighbors("en.vec", ["en1", "en2"]),
    "analogy --vectors en.vec en1 en2 en3": lambda: jaxembed.analogy("en.vec", *EN.words[1:4]),
    "translate --source en.vec --target en.vec en1 x": lambda: jaxembed.translate(
        "en.vec", "en.vec", ["en1", "x"]
    ),
    "evaluate --vectors en.vec --similarity rated": lambda: jaxembed.evaluate_similarity(
        "en.vec", "rated"
    ),
    "evaluate --vectors en.vec --analogy asked": lambda: jaxembed.evaluate_analogy(
        "en.vec", "asked"
    ),
    "evaluate --vectors en.vec --target de.vec --translation pairs": lambda: (
        jaxembed.evaluate_translation("en.vec", "de.vec", "pairs")
    ),
    "align --source en.vec --target de.vec --dictionary pairs --method cca --output o": lambda: (
        jaxembed.align("en.vec", "de.vec", "pairs", method="cca")
    ),
    "meta --input en.vec --input en.vec --similarity rated --output o": lambda: jaxembed.combine(
        ["en.vec"] * 2, benchmarks="rated"
    ),
}


@pytest.mark.parametrize("command", CALLS)
def test_print_and_a_notebook_show_what_the_command_prints(command, write, monkeypatch, capsys):
    monkeypatch.chdir(write("en1 en2 1\nen1 en3 2\nen2 en3 5\n", "rated").parent)
    write("en1 en2 en3 en4\n", "asked"), write("".join(f"{a} {b}\n" for a, b in PAIRS), "pairs")
    jaxembed.save(EN, "en.vec"), jaxembed.save(DE, "de.vec")
    assert main(command.split()) == 0
    printed, result = capsys.readouterr().out, CALLS[command]()
    assert printed == f"{result}\n"
    assert printed.count("\n") > 1

    class Notebook:
        text = print

    result._repr_pretty_(Notebook, False)
    assert capsys.readouterr().out == printed

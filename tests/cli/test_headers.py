"""Every command that reads a table passes `--header` and `--noheader` to the reader."""

import pytest
from corpora import two_languages

import jaxembed
from jaxembed import InputError
from jaxembed.cli import main
from jaxembed.io import delimited

SOURCE, TARGET, _ = two_languages(80, 4)
COMMANDS = [
    "align --source a.vec --target b.vec --dictionary t.csv --output o",
    "convert --input a.vec --output o.vec",
    "embed --vectors a.vec --input t.csv --output o.npy",
    "evaluate --vectors a.vec --similarity t.csv",
    "evaluate --vectors a.vec --analogy t.csv",
    "evaluate --vectors a.vec --hierarchy t.csv",
    "evaluate --vectors a.vec --target b.vec --translation t.csv",
    "hierarchy --input t.csv --output o.vec",
    "is_a --vectors tree.vec --pairs t.csv",
    "meta --input a.vec --input b.vec --similarity t.csv --output o",
    "plot --hierarchy t.csv --output o.png",
    "project_vectors a.vec b.vec t.csv o 0.5",
    "project_vectors_to_lang2 a.vec b.vec t.csv m o",
    "skipgram --input t.csv --output o.vec",
]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("flag", ["--header", "--noheader"])
def test_the_flag_reaches_the_reader(command, flag, write, monkeypatch, capsys):
    monkeypatch.chdir(write("a,b,1,d\nb,c,2,d\n", "t.csv").parent)
    jaxembed.save(SOURCE, "a.vec")
    jaxembed.save(jaxembed.Embeddings(SOURCE.words, TARGET.vectors), "b.vec")
    write("a 0 0 1\nb 0.75 0 1.25\nc 0 0.75 1.25\n", "tree.vec")
    split_header = delimited.split_header

    def report_header(rows, name, header, *arguments, **keywords):
        if name == "t.csv" or command.startswith("convert"):
            raise InputError(f"header={header}")
        return split_header(rows, name, header, *arguments, **keywords)

    monkeypatch.setattr(delimited, "split_header", report_header)
    assert main([*command.split(), flag]) == 1
    assert f"header={flag == '--header'}" in capsys.readouterr().err


def test_an_error_names_the_flags(write, capsys):
    path = write("Art,Gattung\ncat,pet\ndog,pet\n")
    assert main(["hierarchy", "--input", str(path), "--output", f"{path}.vec"]) == 1
    assert "give --header or --noheader. First rows: ['Art', 'Gattung']" in capsys.readouterr().err

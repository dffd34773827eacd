"""A checkpoint of commit 3aa353d resumes, although its corpus now gives other tokens."""

import shutil
from pathlib import Path

import jaxembed

FILES = Path(__file__).parent / "files" / "3aa353d"


def test_a_run_on_labels_underscores_and_phrases_resumes_with_its_own_tokens(tmp_path, caplog):
    shutil.copy(FILES / "phrases.vec.resume.safetensors", tmp_path)
    corpus = FILES / "marked_up.txt"
    with caplog.at_level("INFO", "jaxembed"):
        table = jaxembed.train_skipgram(corpus, output=tmp_path / "phrases.vec", resume=True)
    assert "resuming from" in caplog.text
    legacy_words = {"b", "thanks_regards"}
    assert legacy_words <= set(table.words)
    assert not legacy_words & set(jaxembed.read_corpus(corpus, phrases=True).words)

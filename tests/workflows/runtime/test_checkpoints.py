import errno
import functools
import os
import signal
import subprocess
import sys
import tempfile

import numpy as np
import pytest
from corpora import topic_sentences, two_languages

from jaxembed import (
    Embeddings,
    InputError,
    MetaOptions,
    RunOptions,
    SkipgramOptions,
    combine,
    train_skipgram,
)
from jaxembed.cli import main
from jaxembed.io.vectors import binary
from jaxembed.io.vectors.names import OutputName
from jaxembed.options import layout
from jaxembed.workflows.combine import encoder
from jaxembed.workflows.runtime import cluster
from jaxembed.workflows.runtime.checkpoints import Checkpoint

SKIPGRAM = SkipgramOptions(dimension=8, epochs=2, burnin_epochs=1, shares=2)
META = MetaOptions(method="aaeme", epochs=9, batch_size=64)
FIRST, SECOND, _ = two_languages()
TABLES = [FIRST, Embeddings(FIRST.words, SECOND.vectors)]
TRAINERS = {
    "skipgram": functools.partial(train_skipgram, topic_sentences(), SKIPGRAM, progress=False),
    "meta": functools.partial(combine, TABLES, META),
}


@pytest.fixture(autouse=True)
def in_scratch_folder_with_small_pools(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(layout, "_SPAN_IDS", 4000)
    monkeypatch.setattr(layout, "_POOL_SPANS", (2, 2))
    # A shell's background job starts with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def signal_at(patch, turn, number=signal.SIGINT):
    offer, turns = Checkpoint.offer, iter(range(999))

    def signalled(self):
        if next(turns) == turn:
            os.kill(os.getpid(), number)
        offer(self)

    patch.setattr(Checkpoint, "offer", signalled)


def interrupt(train, turn, **arguments):
    with pytest.MonkeyPatch.context() as patch:
        signal_at(patch, turn)
        with pytest.raises(KeyboardInterrupt):
            train(**arguments)


def take_files(folder):
    contents = {path.name: path.read_bytes() for path in folder.iterdir()}
    for name in contents:
        os.remove(name)
    return contents


@pytest.mark.parametrize("trainer", TRAINERS)
def test_a_run_interrupted_twice_and_moved_between_devices_gives_the_same_files(trainer, tmp_path):
    train = functools.partial(TRAINERS[trainer], output="v.bin", loss_log="loss.tsv")
    train(run=RunOptions(devices=1))
    unbroken = take_files(tmp_path)
    interrupt(train, 0, run=RunOptions(devices=2))
    assert os.listdir() == ["v.bin.resume.safetensors"]
    interrupt(train, 1, run=RunOptions(devices=1, resume=True))
    train(run=RunOptions(devices=2, resume=True))
    assert take_files(tmp_path) == unbroken
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_resuming_does_not_repeat_finished_work(monkeypatch):
    interrupt(TRAINERS["skipgram"], 6, output="v")
    offers = []
    monkeypatch.setattr(Checkpoint, "offer", lambda *_: offers.append(1))
    TRAINERS["skipgram"](output="v", run=RunOptions(resume=True))
    assert len(offers) == 3 * 3 - 7


def test_another_runs_checkpoint_is_refused_by_name_and_kept(tmp_path):
    interrupt(TRAINERS["skipgram"], 0, output="v")
    saved = (tmp_path / "v.csv.resume.safetensors").read_bytes()
    text, resume = topic_sentences(), {"output": "v", "run": RunOptions(resume=True)}
    start = Embeddings(["a0"], np.eye(8)[-1:], "lorentz")
    for corpus, options, arguments, cause in [
        (text, SKIPGRAM, {"output": "v"}, "add `resume=True`"),
        (text, SKIPGRAM.replace(seed=2, t=0), resume, "`seed` was 1 and is now 2, `t` was 0.022"),
        (text[1:], SKIPGRAM, resume, "length was 18000 and is now 17988"),
        (text[::-1], SKIPGRAM, resume, "corpus's checksum"),
        (text, SKIPGRAM, resume | {"start_from": start}, "starting vectors' checksum"),
    ]:
        with pytest.raises(InputError, match=cause):
            train_skipgram(corpus, options, progress=False, **arguments)
    assert take_files(tmp_path) == {"v.csv.resume.safetensors": saved}


def test_an_autoencoders_checkpoint_knows_its_sources_and_settings():
    interrupt(TRAINERS["meta"], 0, output="v")
    for tables, options, cause in [
        (TABLES[::-1], META, "sources' checksum"),
        (TABLES, META.replace(noise=0), "`noise` was 0.05"),
    ]:
        with pytest.raises(InputError, match=cause):
            combine(tables, options, output="v", run=RunOptions(resume=True))


@pytest.fixture
def default_sighup():
    previous = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, previous)


COMMAND = ["skipgram", "--input", ".", "--output", "v", "--dimension", "8", "--resume"]


@pytest.mark.usefixtures("default_sighup", "corpus_file")
@pytest.mark.parametrize(
    "names", ["SIGTERM", "SIGHUP", "SIGHUP SIGHUP", "SIGTERM SIGHUP", "SIGHUP SIGTERM"]
)
def test_a_stop_signal_saves_and_exits_with_its_status(names, monkeypatch, capsys):
    numbers = [signal.Signals[name] for name in names.split()]
    for number in reversed(numbers):
        signal_at(monkeypatch, 1, number)
    with pytest.raises(SystemExit, match=str(128 + numbers[0])):
        main(COMMAND)
    assert "add --resume" in capsys.readouterr().err
    assert sorted(os.listdir()) == ["corpus.txt", "v.csv.resume.safetensors"]


@pytest.mark.usefixtures("default_sighup", "corpus_file")
def test_sighup_stays_ignored_under_nohup(monkeypatch):
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal_at(monkeypatch, 1, signal.SIGHUP)
    assert main(COMMAND) == 0
    assert sorted(os.listdir()) == ["corpus.txt", "v.csv"]


@pytest.mark.usefixtures("corpus_file")
def test_a_run_whose_outputs_are_in_its_input_directory_resumes_to_the_same_bytes(tmp_path, capsys):
    command = [*COMMAND, "--loss_log", "loss.txt", "--checkpoint_interval", "2"]
    assert main(command) == 0
    expected = (tmp_path / "v.csv").read_bytes()
    with pytest.MonkeyPatch.context() as patch:
        signal_at(patch, 1, signal.SIGTERM)
        with pytest.raises(SystemExit, match="143"):
            main(command)
    assert main(command) == 0
    assert "resuming from" in capsys.readouterr().err
    assert (tmp_path / "v.csv").read_bytes() == expected


KILLED_WHILE_SAVING = """
import os, sys
from jaxembed.cli import launch
calls, fsync = iter(range(99)), os.fsync
os.fsync = lambda file: os.kill(os.getpid(), 9) if next(calls) == 2 else fsync(file)
launch()
"""


def test_sigkill_during_a_save_loses_only_the_work_since_the_last(corpus_file, tmp_path):
    flags = [
        "skipgram",
        "--input",
        "corpus.txt",
        "--dimension",
        "8",
        "--save_every",
        "0",
        "--resume",
        "--output",
    ]
    killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, *flags, "v"])
    assert killed.returncode == -signal.SIGKILL
    assert sorted(os.listdir()) == ["corpus.txt", "v.csv.resume.safetensors"]
    resumed = subprocess.run([sys.executable, "-m", "jaxembed", *flags, "v"], capture_output=True)
    assert b"resuming from" in resumed.stderr
    subprocess.run([sys.executable, "-m", "jaxembed", *flags, "unbroken"], check=True)
    assert (tmp_path / "v.csv").read_bytes() == (tmp_path / "unbroken.csv").read_bytes()


def test_settings_that_are_left_out_come_from_the_checkpoint():
    wanted = TRAINERS["skipgram"](t=0.01)
    interrupt(TRAINERS["skipgram"], 3, output="v", t=0.01)
    found = train_skipgram(topic_sentences(), output="v", resume=True, seed=1, progress=False)
    assert found.vectors.tobytes() == wanted.vectors.tobytes()


def test_a_resumed_run_may_state_the_column_that_was_inferred(write):
    lines = (f"{n},x y,{' '.join(words)}\n" for n, words in enumerate(topic_sentences()))
    path = write("id,other,text\n" + "".join(lines), "corpus.csv")
    train = functools.partial(train_skipgram, path, SKIPGRAM, output="v.vec", progress=False)
    interrupt(train, 1)
    with pytest.raises(InputError, match="corpus"):
        train(resume=True, text_column="other")
    resumed = train(resume=True, text_column="text", header=True)
    np.testing.assert_array_equal(resumed.vectors, train().vectors)


def test_a_checkpoint_keeps_its_pools_when_their_default_size_changes(monkeypatch):
    wanted = TRAINERS["skipgram"]()
    interrupt(TRAINERS["skipgram"], 3, output="v")
    monkeypatch.setattr(layout, "_SPAN_IDS", 999)
    assert (
        TRAINERS["skipgram"](output="v", resume=True).vectors.tobytes() == wanted.vectors.tobytes()
    )


def fill_up(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (fill_up, InputError),
        (lambda *_, **__: signal.raise_signal(signal.SIGINT), KeyboardInterrupt),
    ],
    ids=["full disk", "signal"],
)
def test_trouble_in_the_final_write_loses_no_training(trainer, fault, error, tmp_path, monkeypatch):
    train = functools.partial(TRAINERS[trainer], output="v.bin")
    train()
    unbroken = take_files(tmp_path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(binary, "write", fault)
        with pytest.raises(error):
            train()
    assert os.listdir() == ["v.bin.resume.safetensors"]
    monkeypatch.delattr(Checkpoint, "offer")  # Training any further would need it.
    train(resume=True)
    assert take_files(tmp_path) == unbroken


def test_a_full_disk_stops_no_run_and_the_end_goes_to_the_temporary_one(
    tmp_path, monkeypatch, caplog
):
    wanted, fsync = TRAINERS["skipgram"](), os.fsync
    (spare := tmp_path / "spare").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spare))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda file: fsync(file) if any(spare.iterdir()) else fill_up())
        with pytest.raises(InputError, match="No space left"):
            TRAINERS["skipgram"](output="v.bin", save_every=0)
    (saved,) = spare.glob("*/*")
    assert f"saved the run in {saved}; move that to v.bin.resume.safetensors" in caplog.text
    saved.rename(saved.name)
    found = TRAINERS["skipgram"](output="v.bin", resume=True)
    assert found.vectors.tobytes() == wanted.vectors.tobytes()


def test_outputs_that_differ_only_in_their_suffix_have_a_checkpoint_each():
    interrupt(TRAINERS["skipgram"], 0, output="v.vec")
    TRAINERS["skipgram"](output="v.bin", resume=True)
    assert sorted(os.listdir()) == ["v.bin", "v.vec.resume.safetensors"]


def test_a_closed_form_has_nothing_to_save_and_stops_at_once(monkeypatch):
    monkeypatch.setattr(encoder, "embed", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        combine(TABLES, output="v")
    assert not os.listdir()


@pytest.fixture
def collectives(monkeypatch):
    """Pretends that there is a peer which agrees in everything, and lists what needs it."""
    calls = []
    monkeypatch.setattr(cluster, "has_peers", lambda: True)
    monkeypatch.setattr(cluster, "_connect", lambda: lambda n: calls.append("gather") or [n, n])
    return calls


def begun(calls, **run):
    checkpoint = Checkpoint(OutputName.of("v", ".csv"), RunOptions(**run))
    checkpoint.begin(META, dict, lambda: calls.append("state") or {"table": np.ones(2)})
    calls.clear()
    return checkpoint


def test_an_offer_gathers_once(collectives):
    begun(collectives).offer()
    assert collectives == ["gather"]


def test_a_writer_whose_disk_is_full_fetches_the_state_once_like_its_peers(
    collectives, monkeypatch, tmp_path
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(os, "fsync", fill_up)
    checkpoint = begun(collectives)
    monkeypatch.setattr(cluster, "gather", lambda own: [own, 2 * signal.SIGINT])
    with pytest.raises(KeyboardInterrupt), checkpoint.guarding():
        checkpoint.offer()
    assert collectives == ["state"]


def test_a_process_that_fails_after_training_needs_no_peer_to_keep_the_run(collectives):
    checkpoint = begun(collectives)

    def fail_alone():
        with checkpoint.guarding():
            checkpoint.trained()
            collectives.clear()
            raise MemoryError

    with pytest.raises(MemoryError):
        fail_alone()
    assert (collectives, os.listdir()) == ([], ["v.csv.resume.safetensors"])


def test_a_checkpoint_that_a_peer_lacks_is_refused_before_the_state_is_fetched(
    collectives, monkeypatch
):
    peers = []
    monkeypatch.setattr(cluster, "gather", lambda own: peers.append(own) or [own])
    begun(collectives, resume=True).trained()
    collectives.clear()
    monkeypatch.setattr(cluster, "gather", lambda own: [own, peers.pop(0)])
    with pytest.raises(InputError, match="processes differ"):
        begun(collectives, resume=True)
    assert collectives == []

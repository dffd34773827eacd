"""Real processes, joined over the loopback interface."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time

import pytest
from corpora import two_languages

import jaxembed
from jaxembed.cli import main

SKIPGRAM = "skipgram --input corpus.txt --dimension 8 --shares 4 --noprogress"
CHECKPOINT = "v.csv.resume.safetensors"
LOST = (
    "jaxembed: another process has stopped or is out of reach; start them all again with --resume"
)


@pytest.fixture
def start(corpus_file, monkeypatch):
    """Starts a process for each string of flags, in a group of its own. None stays away."""
    monkeypatch.chdir(corpus_file.parent)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    started = []

    def start(*each, program=("-m", "jaxembed")):
        with socket.create_server(("127.0.0.1", 0)) as free:
            cluster = f"--coordinator 127.0.0.1:{free.getsockname()[1]} --processes {len(each)}"
        processes = [
            subprocess.Popen(
                [sys.executable, *program, *f"{flags} {cluster} --process_id {number}".split()],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                process_group=0,
            )
            for number, flags in enumerate(each)
            if flags is not None
        ]
        started.extend(processes)
        return processes

    # A shell's background job starts with SIGINT ignored, and would pass that on.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield start
    signal.signal(signal.SIGINT, previous)
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        process.stdout.close()


def ends(processes):
    return [(p.communicate(timeout=60)[0].decode(), p.returncode)[::-1] for p in processes]


def last_words(processes):
    """Gives each one's status, and what it printed besides its progress."""
    usual = "waiting for", "18,000 tokens", "epoch", "the final loss", "jaxembed: interrupted"
    return [
        (status, [line for line in text.splitlines() if not line.startswith(usual)])
        for status, text in ends(processes)
    ]


def wait_for(condition, processes):
    while not condition():
        assert all(process.poll() is None for process in processes), ends(processes)
        time.sleep(0.01)


@contextlib.contextmanager
def reading(processes, pipe="pipe"):
    """Waits until a process reads from the pipe, and keeps it at that."""
    opened = []

    def has_reader():
        with contextlib.suppress(OSError):
            opened.append(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK))
        return opened

    wait_for(has_reader, processes)
    yield
    os.close(*opened)


def stuck_reading(flags=""):
    os.mkfifo("pipe")
    return f"{SKIPGRAM.replace('corpus.txt', 'pipe')} --output v {flags}"


def assert_resumes_to_unbroken_bytes(flags, folder):
    assert os.path.exists(CHECKPOINT)
    assert main(f"{flags} --resume".split()) == main(f"{flags} --output alone".split()) == 0
    assert (folder / "v.csv").read_bytes() == (folder / "alone.csv").read_bytes()


def test_unequal_processes_stop_together_resume_and_give_the_bytes_of_one(start, tmp_path):
    flags = f"{SKIPGRAM} --epochs 12 --output v"
    processes = start(*[f"{flags} --devices {count} --save_every 0" for count in (2, 3)])
    wait_for(lambda: os.path.exists(CHECKPOINT), processes)
    os.killpg(processes[1].pid, signal.SIGTERM)  # Reaches its worker twice.
    (first, notes), second = last_words(processes)
    assert (first, second) == (143, (143, []))
    assert notes[-1].startswith("saved the run")
    (first, notes), (second, _) = ends(start(*[f"{flags} --devices 1 --resume"] * 2))
    assert (first, second) == (0, 0)
    assert "resuming" in notes
    assert main(f"{flags} --devices 1 --output alone".split()) == 0
    assert (tmp_path / "v.csv").read_bytes() == (tmp_path / "alone.csv").read_bytes()


def test_autoencoders_give_the_bytes_of_one_process_and_only_the_first_writes(start, tmp_path):
    first, second, _ = two_languages()
    jaxembed.save(first, "a.bin")
    jaxembed.save(jaxembed.Embeddings(first.words, second.vectors), "b.bin")
    flags = "meta --input a.bin --input b.bin --method caeme --epochs 2 --output"
    assert [status for status, _ in ends(start(f"{flags} v", f"{flags} unused"))] == [0, 0]
    assert main(f"{flags} alone --devices 1".split()) == 0
    assert (tmp_path / "v.vec").read_bytes() == (tmp_path / "alone.vec").read_bytes()
    assert not list(tmp_path.glob("unused*"))


@pytest.mark.parametrize(
    ("flags", "cause"), [("--seed 2", "processes differ"), ("--input absent", "process 1 failed")]
)
def test_a_mistake_in_one_process_stops_both(start, flags, cause):
    results = ends(start(f"{SKIPGRAM} --output v", f"{SKIPGRAM} --output v {flags}"))
    assert [status for status, _ in results] == [1, 1]
    assert cause in results[0][1]


@pytest.mark.parametrize(("count", "victim"), [(2, 1), (3, 0)])
def test_survivors_of_a_killed_process_say_one_line_and_can_resume(start, count, victim, tmp_path):
    os.mkfifo("pipe")  # Nothing reads it, so the run cannot end before the kill.
    flags = f"{SKIPGRAM} --epochs 12 --devices 1 --output v"
    processes = start(*[f"{flags} --save_every 0 --loss_log pipe"] * count)
    wait_for(lambda: os.path.exists(CHECKPOINT), processes)
    processes.pop(victim).kill()
    assert last_words(processes) == [(1, [LOST])] * (count - 1)
    assert_resumes_to_unbroken_bytes(flags, tmp_path)


def test_a_silent_process_is_given_up(start):
    processes = start(f"{SKIPGRAM} --output v --peer_timeout 3", stuck_reading("--peer_timeout 3"))
    with reading(processes):
        os.killpg(processes[1].pid, signal.SIGSTOP)
        assert last_words(processes[:1]) == [(1, [LOST])]


def test_a_process_that_never_comes_is_given_up(start):
    ((status, (line,)),) = last_words(start(f"{SKIPGRAM} --output v --join_timeout 1", None))
    assert status == 1
    assert "did not come within --join_timeout 1" in line


def test_a_signal_ends_the_wait_for_others_to_join(start):
    (process,) = start(f"{SKIPGRAM} --output v", None)
    host, port = process.args[process.args.index("--coordinator") + 1].split(":")

    def listens():
        with socket.socket() as probe:
            return not probe.connect_ex((host, int(port)))

    wait_for(listens, [process])
    process.send_signal(signal.SIGINT)
    assert last_words([process]) == [(130, [])]


def test_a_signal_ends_the_wait_for_a_reading_process_and_that_one_too(start):
    # So long that only being told can end the reader.
    patient = "--peer_timeout 999"
    processes = start(stuck_reading(patient), f"{SKIPGRAM} --output v {patient}")
    with reading(processes):
        processes[1].terminate()
        assert last_words(processes) == [(1, [LOST]), (143, [])]


def test_a_signal_during_the_final_write_loses_no_training(start, tmp_path):
    os.mkfifo("pipe")  # Nothing reads it, so the writing never ends.
    flags = f"{SKIPGRAM} --epochs 2 --devices 1 --output v"
    processes = start(*[f"{flags} --loss_log pipe"] * 2)
    wait_for(lambda: os.path.exists(CHECKPOINT), processes)
    processes[0].terminate()
    assert ends(processes)[0][0] == 143
    assert_resumes_to_unbroken_bytes(flags, tmp_path)


OWN_PROGRAM = """
import sys, jax, jaxembed
corpus, _, address, _, count, _, number = sys.argv[1:]
jax.distributed.initialize(
    address, int(count), int(number),
    cluster_detection_method="deactivate", coordinator_bind_address=address,
)
jaxembed.train_skipgram(corpus, progress=False)
"""


def test_sigterm_is_not_lost_in_a_program_that_joins_by_itself(start):
    os.mkfifo("pipe")
    processes = start("corpus.txt", "pipe", program=("-c", OWN_PROGRAM))
    with reading(processes):
        processes[1].terminate()
        assert processes[1].wait(60) == -signal.SIGTERM


def test_timeouts_are_refused_without_a_cluster(capsys):
    assert main(f"{SKIPGRAM} --output v --peer_timeout 5".split()) == 1
    assert "--peer_timeout would have no effect" in capsys.readouterr().err

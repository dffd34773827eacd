"""Skip-gram on more cores, devices, text and words, and after being killed."""

import hashlib
import random
import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from absl import app, flags
from harness import JAXEMBED, make_tables, run

_CORPUS = flags.DEFINE_string("corpus", None, "Text to train on.", required=True)
_PARTS = flags.DEFINE_list(
    "parts", "cores,devices,bytes,length,vocabulary,kills", "The tables to make."
)
_REPEATS = flags.DEFINE_integer("repeats", 3, "Turns that the runs of a timed table take.")

_FUNCTION = "import sys, jaxembed as j; j.train_skipgram(sys.argv[1], output=sys.argv[2])"
_EVERY_TOKEN = "--min_count", 1, "--t", 0

Rows = Iterator[Sequence[object]]


def command(corpus: object, folder: Path, *arguments: object) -> list[str]:
    paths = ["--input", corpus, "--output", folder / "v.safetensors"]
    return list(map(str, [*JAXEMBED, "skipgram", "--noprogress", *paths, *arguments]))


def digest(folder: Path) -> str:
    """Gives the hash of the output, and deletes that."""
    content = (folder / "v.safetensors").read_bytes()
    (folder / "v.safetensors").unlink()
    return hashlib.sha256(content).hexdigest()[:8]


def zipf_text(folder: Path, words: int, tokens: int) -> Path:
    """Writes random text by Zipf's law, as flat at the top as subsampled text."""
    weights, generator = 1 / np.arange(1000, 1000 + words), np.random.default_rng(0)
    drawn = generator.choice(words, tokens - words, p=weights / weights.sum())
    ids = generator.permutation(np.append(drawn, range(words)))
    np.savetxt(folder / "zipf.txt", ids.reshape(-1, 100), "w%d")
    return folder / "zipf.txt"


def cores(folder: Path) -> Rows:
    default = command(_CORPUS.value, folder)
    ways = {
        "one core": ["taskset", "-c", "0", *default],
        "all cores": default,
        "the function": [sys.executable, "-c", _FUNCTION, _CORPUS.value, folder / "v.safetensors"],
    }
    for name, arguments in [*ways.items()] * _REPEATS.value:
        seconds, megabytes, *_ = run(*arguments)
        yield name, f"{seconds:.1f}", round(megabytes), digest(folder)


def devices(folder: Path) -> Rows:
    """An epoch's CPU time is the difference between runs of one epoch and of four, over three."""
    synthetic = zipf_text(folder, 400_000, 8_000_000), folder, *_EVERY_TOKEN
    for name, text, shares in [
        ("400,000 words", synthetic, 8),
        ("the corpus", (_CORPUS.value, folder), 8),
    ]:
        found: dict[int, list[tuple[float, float]]] = {1: [], shares: []}
        for count in [*found] * _REPEATS.value:
            arguments = command(*text, "--shares", shares, "--devices", count)
            short, long = (run(*arguments, "--epochs", epochs) for epochs in (1, 4))
            found[count].append(((long.cpu_seconds - short.cpu_seconds) / 3, long.megabytes))
        one, many = (map(statistics.median, zip(*runs, strict=True)) for runs in found.values())
        cells = (f"{a:.4g}, {b:.4g}: {b / a:.2f}x" for a, b in zip(one, many, strict=True))
        yield name, shares, *cells


def on_two_processes(arguments: list[str]) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        peers = ["--coordinator", f"127.0.0.1:{free.getsockname()[1]}", "--processes", "2"]
    each = ([*arguments, *peers, "--process_id", str(n), "--devices", str(n + 1)] for n in (0, 1))
    processes = [subprocess.Popen(own, stderr=subprocess.DEVNULL) for own in each]
    if [process.wait() for process in processes] != [0, 0]:
        raise RuntimeError(f"{arguments} failed on two processes")


def across_a_kill(arguments: list[str], folder: Path) -> None:
    first = [*arguments, "--save_every", "0", "--devices", "3"]
    process = subprocess.Popen(first, stderr=subprocess.DEVNULL)
    while not (folder / "v.safetensors.resume.safetensors").exists():
        if process.poll() is not None:
            raise RuntimeError(f"{arguments} ended before it could be killed")
        time.sleep(0.01)
    process.kill()
    process.wait()
    run(*arguments, "--resume", "--devices", 2)


def lopsided_text(folder: Path) -> Path:
    """Writes equally frequent words, in lines that hold one owner's rows on 2, 3 or 8 devices."""
    lines = np.arange(24 * 1000).reshape(-1, 24).T
    ordered = np.concatenate([np.arange(lines.size).reshape(24, -1), lines.repeat(40, axis=0)])
    np.savetxt(folder / "lopsided.txt", ordered, "w%05d")
    return folder / "lopsided.txt"


def same_bytes(folder: Path) -> Rows:
    """With a power for the negatives, which takes sums over the whole vocabulary."""
    settings = *_EVERY_TOKEN, "--shares", 8, "--epochs", 2, "--distribution_power", 0.75
    for words in 100, 20_000, 400_000, 1_000_000, None:
        text = zipf_text(folder, words, words + 1_000_000) if words else lopsided_text(folder)
        arguments, digests = command(text, folder, *settings), []
        for count in 1, 2, 3, 8:
            run(*arguments, "--devices", count)
            digests.append(digest(folder))
        run("taskset", "-c", "0", *arguments)
        digests.append(digest(folder))
        on_two_processes(arguments)
        digests.append(digest(folder))
        across_a_kill(arguments, folder)
        yield words or "24,000, lopsided", *digests, digest(folder)


def watched(arguments: list[str], folder: Path, epochs: int) -> tuple[float, int]:
    """Seconds an epoch, between the first snapshot and the last, and peak anonymous memory."""
    more = ["--epochs", str(epochs), "--checkpoint_interval", str(epochs)]
    process, peak = subprocess.Popen(arguments + more, stderr=subprocess.DEVNULL), 0
    while process.poll() is None:
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            peak = max(peak, int(line.split()[1]) if line.startswith("RssAnon") else 0)
        time.sleep(0.05)
    first, last = (folder / f"v-after-{n:06d}-epochs.safetensors" for n in (0, epochs))
    return (last.stat().st_mtime - first.stat().st_mtime) / epochs, peak // 1024


def length(folder: Path) -> Rows:
    """The same number of tokens trained, words and steps, from one copy and from ten."""
    longer = folder / "longer.txt"
    for copies in 1, 10:
        with longer.open("wb") as file:
            for _ in range(copies):
                with open(_CORPUS.value, "rb") as corpus:
                    shutil.copyfileobj(corpus, file)
        arguments = command(longer, folder, "--min_count", 5 * copies, "--t", 1e-5, "--shares", 16)
        seconds, megabytes = watched(arguments, folder, 10 // copies)
        with longer.open("rb") as text:
            yield copies, sum(len(line.split()) for line in text) / seconds / 1e6, megabytes


def vocabulary(folder: Path) -> Rows:
    """Without subsampling, both vocabularies take the same steps."""
    tokens = 20_000_000
    for words in 70_000, 1_000_000:
        text = zipf_text(folder, words, tokens)
        seconds, megabytes = watched(command(text, folder, *_EVERY_TOKEN), folder, 2)
        yield f"{words:,}", tokens / seconds / 1e6, megabytes


def kills(folder: Path) -> Rows:
    """With a save after every pool, so that many kills fall inside one."""
    arguments = command(_CORPUS.value, folder, "--save_every", 0, "--resume")
    run(*arguments)
    yield 0, digest(folder), 0
    generator, count = random.Random(0), 0
    while True:
        try:
            subprocess.run(
                arguments, timeout=generator.uniform(4, 9), capture_output=True, check=True
            )
            break
        except subprocess.TimeoutExpired:
            count += 1
    yield count, digest(folder), len(list(folder.iterdir()))


def main(_: Sequence[str]) -> None:
    parts = {
        "cores": (cores, "Run", "Seconds", "Peak MB", "Output's hash"),
        "devices": (devices, "Text", "Shares", "CPU seconds: one, one a share", "Peak MB"),
        "bytes": (same_bytes, "Words", "1", "2", "3", "8", "One core", "Two processes", "Killed"),
        "length": (length, "Copies of the corpus", "Million words/s", "Anonymous MB"),
        "vocabulary": (vocabulary, "Words", "Million words/s", "Anonymous MB"),
        "kills": (kills, "SIGKILLs", "Output's hash", "Files left over"),
    }
    make_tables(parts, _PARTS.value)


if __name__ == "__main__":
    app.run(main)

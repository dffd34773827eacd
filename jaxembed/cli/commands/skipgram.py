"""`jaxembed skipgram`"""

from jaxembed.cli import training
from jaxembed.cli.flags import Flags
from jaxembed.options import SkipgramOptions


def define(flags: Flags) -> None:
    flags.add(
        "input",
        list,
        "Files, folders or patterns to train on: text, .jsonl, .csv, .tsv or .parquet, plain or "
        "compressed.",
        required=True,
    )
    flags.add(
        "output",
        str,
        "The .vec, .txt, .csv, .bin or .safetensors file to write, or a prefix that gets .csv.",
        required=True,
    )
    flags.add(
        "preset",
        str,
        "Start from other defaults: fast takes half the time, and minkowski gives the original's.",
    )
    flags.add_input(
        "start_from",
        "Vectors to train further. Their rows keep their indices, and their dimension, geometry, "
        "factors, tokenizer, phrases and subwords are inherited.",
        required=False,
    )
    flags.add_options(SkipgramOptions)
    training.define(flags)
    flags.add("progress", bool, "Draw progress bars; --noprogress hides them.", True)


def run(flags: Flags) -> None:
    options = flags.options(SkipgramOptions)
    run_options = training.start(flags, device_per_core=True)
    from jaxembed.io.corpus.sources import FileNames
    from jaxembed.workflows.train.skipgram import train_skipgram

    train_skipgram(
        FileNames(flags["input"]),
        options,
        output=flags["output"],
        start_from=flags["start_from"],
        loss_log=flags["loss_log"],
        run=run_options,
        progress=flags["progress"],
    )

"""`jaxembed meta`"""

from jaxembed.cli import report, training
from jaxembed.cli.flags import Flags
from jaxembed.options import MetaOptions


def define(flags: Flags) -> None:
    flags.add("input", list, "The vector file of one source. Give two or more.", required=True)
    flags.add(
        "output",
        str,
        "The vector file to write, or a prefix that gets .vec. "
        "OUT.encoder.safetensors is written beside it.",
        required=True,
    )
    flags.add("similarity", list, "Benchmark files or folders to score sources and result on.")
    flags.add("preset", str, "Start from other defaults: paper gives the published settings.")
    flags.add_options(MetaOptions)
    training.define(flags)
    report.define(flags)


def run(flags: Flags) -> None:
    options = flags.options(MetaOptions)
    run_options = training.start(flags, device_per_core=False)
    from jaxembed.workflows.combine.tables import combine

    result = combine(
        flags["input"],
        options,
        benchmarks=flags["similarity"],
        output=flags["output"],
        loss_log=flags["loss_log"],
        run=run_options,
    )
    as_json = {"losses": result.losses, "similarity": result.scores}
    report.show(flags, result if result.scores else None, as_json)

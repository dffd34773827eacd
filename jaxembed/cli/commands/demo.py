"""`jaxembed demo`"""

from jaxembed.cli.flags import Flags


def define(flags: Flags) -> None:
    flags.add("progress", bool, "Draw progress bars; --noprogress hides them.", True)


def run(flags: Flags) -> None:
    from jaxembed.workflows.demo import demo

    print(demo(progress=flags["progress"]))

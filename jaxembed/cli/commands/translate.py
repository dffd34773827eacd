"""`jaxembed translate`"""

from jaxembed.cli import report, words
from jaxembed.cli.flags import Flags
from jaxembed.io import files
from jaxembed.options import TranslateOptions


def define(flags: Flags) -> None:
    flags.add_input("source", "Aligned vectors of the words' language.")
    flags.add_input("target", "Aligned vectors of the language to translate into.")
    flags.add_options(TranslateOptions)
    report.define(flags)
    words.define(flags)


def run(flags: Flags) -> None:
    options = flags.options(TranslateOptions)
    files.check_inputs([flags["source"], flags["target"]])
    asked = words.given(flags)
    from jaxembed.workflows.inputs import open_table
    from jaxembed.workflows.query.translate import translate

    source = open_table(flags["source"], options)
    words.known(source, asked)
    report.show(flags, translate(source, flags["target"], asked, options))

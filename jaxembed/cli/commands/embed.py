"""`jaxembed embed`"""

import logging

from jaxembed.cli.flags import Flags
from jaxembed.options import EmbedOptions

_log = logging.getLogger(__name__)


def define(flags: Flags) -> None:
    flags.add_input("vectors", "The words' vector file.")
    flags.add(
        "input",
        list,
        "Files, folders or patterns, as for a corpus. Each line or record is a document.",
        required=True,
    )
    flags.add("output", str, "The .npy file to write, with a row for each document.", required=True)
    flags.add_options(EmbedOptions)
    flags.add("progress", bool, "Draw a progress bar; --noprogress hides it.", True)


def run(flags: Flags) -> None:
    options, output = flags.options(EmbedOptions), flags["output"]
    from jaxembed.io.corpus.sources import FileNames
    from jaxembed.workflows.query.documents import embed_documents

    names = FileNames(flags["input"])
    rows = embed_documents(
        flags["vectors"], names, options, output=output, progress=flags["progress"]
    )
    _log.info("wrote %s: %d documents x %d", output, *rows.shape)

"""The `jaxembed` command. Each subcommand is a module of `commands`.

They import workflows inside `run`, so that help and flag errors need not wait for JAX.
"""

# Imported at first use, inside `launch`, so that an early Ctrl-C prints no traceback.
__lazy_modules__ = [
    *("collections.abc", "logging", "re", "signal", "traceback", "typing"),
    *("jaxembed.cli.flags", "jaxembed.errors", "jaxembed.host.printing"),
    "jaxembed.workflows.runtime",
]

import gc
import importlib
import io
import itertools
import logging
import os
import re
import signal
import sys
import traceback
from collections.abc import Sequence
from types import ModuleType
from typing import NoReturn

from jaxembed.cli.flags import Flags
from jaxembed.errors import InputError, naming_flags
from jaxembed.host.printing import printable
from jaxembed.workflows.runtime import cluster, membership, signals, stderr

COMMANDS = {
    "demo": "Run each method on built-in data; needs no download.",
    "skipgram": "Train hyperbolic or Euclidean word vectors on raw text.",
    "hierarchy": "Embed a taxonomy, catalogue or ontology in hyperbolic space.",
    "align": "Map languages into one shared space, and save the map.",
    "project_vectors": "Faruqui and Dyer's CCA: project two languages into a shared space.",
    "project_vectors_to_lang2": "Faruqui and Dyer's CCA: map language 1 into language 2's space.",
    "meta": "Combine several tables of vectors into one.",
    "apply": "Put new vectors through a saved map or encoder.",
    "translate": "Translate words between two aligned vector files.",
    "evaluate": "Score vectors on similarity, analogy, translation and hierarchy.",
    "neighbors": "List the nearest words of some words.",
    "analogy": "Solve an analogy: A is to B as C is to what?",
    "broader": "List what some terms are a kind of.",
    "narrower": "List the kinds of some terms.",
    "is_a": "Score whether one term is a kind of another.",
    "embed": "Compute a vector for each document.",
    "plot": "Draw words and their neighbours, a hierarchy, canonical correlations or a loss curve.",
    "convert": "Change a vector file's format, size or hyperbolic coordinates, or add subwords.",
}
_HELP = {"-h", "-help", "--help"}
_XLA_OUT_OF_MEMORY = "RESOURCE_EXHAUSTED|Out of memory"
_LESS_MEMORY = {
    "skipgram": "lower --dimension, --shares or --blocks_per_share, or raise --min_count",
    "hierarchy": "lower --dimension",
    "meta": "lower --limit, --dimension or --batch_size",
    "align": "lower --limit or --frequent_words",
} | dict.fromkeys(
    ["project_vectors", "project_vectors_to_lang2"], "shorten the inputs with convert"
)


def launch(*command: str) -> NoReturn:
    """Runs `command` with the process's arguments, and exits with its status."""
    try:
        _configure_process()
        status = main([*command, *sys.argv[1:]])
    except KeyboardInterrupt:  # Before `main` handles it.
        status = 130
    except SystemExit as stop:
        status = int(stop.code or 0)
    except Exception:
        traceback.print_exc()
        status = 1
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Exit handlers would print a traceback.
    membership.leave(status)
    gc.freeze()
    sys.exit(status)


def _configure_process() -> None:
    # Spares the collections that would walk JAX's many objects, at import and at exit.
    gc.set_threshold(500_000)
    sys.setswitchinterval(0.0005)  # Lets threads read a file while another imports JAX.
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack some words' letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    stderr.ignore_write_errors()


def main(arguments: Sequence[str]) -> int:
    """Runs one command and returns its exit status."""
    name, *rest = arguments or ["--help"]
    handler = stderr.LogHandler()
    log = logging.getLogger("jaxembed")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with signals.unwind_on_stop(), naming_flags():
            _run(name, rest)
            sys.stdout.flush()
    except InputError as error:
        if isinstance(error, cluster.LostPeerError):
            membership.abandon()
        return _fail(str(error), 1)
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not re.search(_XLA_OUT_OF_MEMORY, str(error)):
            raise
        return _fail(f"out of memory; {_LESS_MEMORY.get(name, 'lower --limit')}", 1)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except OSError as error:  # Files have their own errors, so this is stdout.
        if error.filename:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Quiets the last flush.
        left = isinstance(error, BrokenPipeError)  # The reader did, as `head` does.
        return 141 if left else _fail(f"stdout cannot be written: {error.strerror}", 1)
    finally:
        log.removeHandler(handler)
    return 0


def _run(name: str, arguments: list[str]) -> None:
    if name in _HELP:
        print(_overview())
    elif name not in COMMANDS:
        raise InputError(f"unknown command {name!r}; choose from {', '.join(COMMANDS)}")
    elif _HELP.intersection(itertools.takewhile("--".__ne__, arguments)):
        print(usage(name))
    else:
        command, flags = _load(name)
        flags.parse(arguments)
        command.run(flags)


def usage(name: str) -> str:
    """Gives the text that `jaxembed NAME --help` prints."""
    return _load(name)[1].help(COMMANDS[name])


def _load(name: str) -> tuple[ModuleType, Flags]:
    command, flags = importlib.import_module(f"{__name__}.commands.{name}"), Flags(name)
    command.define(flags)
    return command, flags


def _overview() -> str:
    width = max(map(len, COMMANDS))
    lines = (f"  {name:{width}}  {summary}" for name, summary in COMMANDS.items())
    return "\n".join(
        ["usage: jaxembed COMMAND [flags]", "", *lines, "", "Each has its own --help."]
    )


def _fail(message: str, status: int) -> int:
    print("jaxembed:", printable(" ".join(message.splitlines())), file=sys.stderr)
    return status

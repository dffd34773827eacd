"""Settings that decide where and how safely training runs, and never its result."""

from typing import Any, Self

from jaxembed.errors import InputError, named
from jaxembed.options.base import Options, option, options_class


@options_class
class RunOptions(Options):
    """Where training runs and how often it is saved. None of it changes the result."""

    devices: int | None = option(
        None,
        "How many devices each process trains on. Of a CPU, that many are made. By default "
        "whatever is fastest.",
        at_least=1,
        at_most=1024,
    )
    threads: int | None = option(
        None, "The most CPU cores to train on and to read a corpus with.", at_least=1
    )
    save_every: float = option(
        300.0,
        "Seconds between saves of the unfinished run, in a checkpoint beside the output.",
        at_least=0,
    )
    resume: bool = option(
        False, "Continue from the checkpoint, if there is one, with the settings it was made with."
    )

    @classmethod
    def take(cls, run: object, settings: dict[str, Any]) -> Self:
        """Joins `run` and those of a trainer's keywords that are ours, and removes the latter."""
        return cls.of(run, **{name: settings.pop(name) for name in cls.names() if name in settings})


@options_class
class ClusterOptions(Options):
    """How the processes of a run on several hosts find each other."""

    coordinator: str | None = option(None, "ADDRESS:PORT at which process 0 listens.")
    processes: int | None = option(None, "How many processes take part.", at_least=1)
    process_id: int | None = option(None, "The number of this process, from 0.", at_least=0)
    detect_cluster: bool = option(
        False, "Ask Slurm, Open MPI, Kubernetes or Cloud TPU for the three settings above."
    )
    join_timeout: int = option(300, "Seconds to wait for all processes to start.", at_least=1)
    peer_timeout: int = option(
        20, "Seconds of silence after which another process counts as lost.", at_least=2
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        coordinator, processes, process_id = map(named, self.names()[:3])
        given = [x is not None for x in (self.coordinator, self.processes, self.process_id)]
        if any(given) and not all(given) and not self.detect_cluster:
            raise InputError(f"give all of {coordinator}, {processes} and {process_id}")
        if not (any(given) or self.detect_cluster):
            self.refuse_unused(["join_timeout", "peer_timeout"], f"without {coordinator}")
        if self.processes and (self.process_id or 0) >= self.processes:
            raise InputError(f"{process_id} counts from 0, so must be below {self.processes}")
        host, _, port = (self.coordinator or "").rpartition(":")
        if given[0] and not (host and port.isdecimal() and 0 < int(port) < 2**16):
            raise InputError(f"{coordinator} must be ADDRESS:PORT, not {self.coordinator!r}")

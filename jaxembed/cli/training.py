"""The flags that both training commands take."""

import logging

from jaxembed.cli.flags import Flags
from jaxembed.options import ClusterOptions, RunOptions


def define(flags: Flags) -> None:
    """Adds the flags for the loss curve, devices, resuming and several hosts."""
    flags.add("loss_log", str, "A file to write the loss curve to, as tab-separated text.")
    flags.add_options(RunOptions)
    flags.add_options(ClusterOptions)


def start(flags: Flags, *, device_per_core: bool) -> RunOptions:
    """Joins any other processes, which must come before any array."""
    run, peers = flags.options(RunOptions), flags.options(ClusterOptions)
    from jaxembed.workflows.runtime import cluster, devices, membership

    if peers.coordinator or peers.detect_cluster:
        devices.make_cpu_devices(run, one_per_core=device_per_core)
        membership.join(peers)
    if not cluster.is_writer():
        logging.getLogger("jaxembed").setLevel(logging.ERROR)
    return run

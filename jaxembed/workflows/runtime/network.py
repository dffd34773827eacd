"""Chooses the addresses that a process listens on, where JAX's defaults are wrong or too wide.

Parts of this need JAX's private modules. If they change, JAX's defaults apply, with a warning.
"""

import contextlib
import ipaddress
import logging
import os
import socket
from collections.abc import Iterator
from typing import Any

from jaxembed.errors import named
from jaxembed.options import ClusterOptions

_log = logging.getLogger(__name__)

_BIND_VARIABLE = "JAX_COORDINATOR_BIND_ADDRESS"
_COORDINATOR_KEY = "jaxembed/coordinator"


def detect_cluster(options: ClusterOptions) -> tuple[str | None, int | None]:
    """Returns the coordinator's address and this process's id, asking the launcher if allowed."""
    if options.detect_cluster:
        with _tolerate_api_change("the coordinator listens on every interface"):
            from jax._src.clusters import ClusterEnv

            given = options.coordinator, options.processes, options.process_id
            coordinator, _, process_id, _ = ClusterEnv.auto_detect_unset_distributed_params(
                *given, None, None, options.join_timeout
            )
            return coordinator, process_id
    return options.coordinator, options.process_id


def choose_bind_address(coordinator: str, *, detected: bool) -> str | None:
    """Returns the `ADDRESS:PORT` at which process 0 listens, or None for every interface."""
    if address := os.environ.get(_BIND_VARIABLE):
        return address
    host, port = _split_address(coordinator)
    local = _find_local_address(host)
    if ipaddress.ip_address(local).is_loopback and host not in (local, "localhost"):
        effect = "listens on every interface" if detected else "is out of reach of other hosts"
        _log.warning(
            f"{host} resolves to the loopback address {local} here, so process 0 {effect}; give "
            f"{named('coordinator')} a numeric address, or set {_BIND_VARIABLE}"
        )
        if detected:
            return None
    return f"[{local}]:{port}" if ":" in local else f"{local}:{port}"


def bind_cpu_collectives(coordinator: str, timeout_seconds: int) -> None:
    """Makes Gloo listen on the interface that leads to `coordinator`. Must precede any array.

    By default it listens at the hostname's address, which on Debian is the loopback 127.0.1.1.
    """
    with _tolerate_api_change("CPU devices listen at the address of the hostname"):
        import jax
        from jax._src import distributed, xla_bridge
        from jaxlib import _jax

        state: Any = distributed.global_state
        if state.num_processes == 1 or jax.config.jax_cpu_collectives_implementation != "gloo":
            return
        address = _resolve_host(_split_address(coordinator)[0])[1][0]
        # Only the others know what process 0's name resolves to from outside.
        if state.process_id == 1:
            state.client.key_value_set(_COORDINATOR_KEY, address)
        elif state.process_id == 0:
            address = state.client.blocking_key_value_get(_COORDINATOR_KEY, 1000 * timeout_seconds)
        collectives = _jax.make_gloo_tcp_collectives(state.client, _find_local_address(address))
        make_client = xla_bridge.make_cpu_client
        xla_bridge.register_backend_factory(
            "cpu", lambda: make_client(collectives), fail_quietly=False
        )


def _find_local_address(host: str) -> str:
    """Returns the address of `host` if it is local, or else that of the interface towards it."""
    family, address = _resolve_host(host)
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        try:
            probe.bind(address)
        except OSError:
            probe.connect((address[0], 1, *address[2:]))  # Selects a route, and sends nothing.
        return probe.getsockname()[0]


def _resolve_host(host: str) -> tuple[int, Any]:
    # IPv4 first, so that all processes agree on a name that has both kinds of address.
    family, *_, address = min(socket.getaddrinfo(host, 0), key=lambda entry: entry[0])
    return family, address


def _split_address(address: str) -> tuple[str, str]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), port


@contextlib.contextmanager
def _tolerate_api_change(consequence: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, AttributeError, TypeError) as error:
        _log.warning(f"{consequence}, since this JAX lacks a private function: {error}")

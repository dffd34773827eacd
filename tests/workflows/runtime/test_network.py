"""Real processes on two hosts, which are network namespaces joined by a virtual cable."""

import os
import shutil
import subprocess
import sys
import time

import pytest

from jaxembed.cli import main
from jaxembed.options import ClusterOptions
from jaxembed.workflows.runtime import cluster, network

SKIPGRAM = "skipgram --input corpus.txt --dimension 8 --shares 4 --epochs 2 --noprogress"
ADDRESSES = "10.77.0.1", "10.77.0.2"
UNASSIGNED_ADDRESS = "10.77.0.9"


@pytest.fixture
def namespaces():
    names = [f"jaxembed-{os.getpid()}-{index}" for index in range(2)]
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", names[0]]).returncode:
        pytest.skip("network namespaces need iproute2 and root")
    commands = [
        f"netns add {names[1]}",
        f"link add cable netns {names[0]} type veth peer name cable netns {names[1]}",
    ]
    for name, address in zip(names, ADDRESSES, strict=True):
        commands += [f"-n {name} address add {address}/24 dev cable"]
        commands += [f"-n {name} link set {link} up" for link in ("cable", "lo")]
    try:
        for command in commands:
            subprocess.run(["ip", *command.split()], check=True)
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name])


@pytest.mark.parametrize(
    ("variables", "first_host"),
    [
        ("", ADDRESSES[0]),
        ("", UNASSIGNED_ADDRESS),
        ("JAX_COORDINATOR_BIND_ADDRESS=0.0.0.0:9911", "127.0.1.1"),
    ],
    ids=["direct", "behind NAT", "named by a loopback address"],
)
def test_two_hosts_give_the_bytes_of_one(
    namespaces, corpus_file, monkeypatch, variables, first_host
):
    monkeypatch.chdir(corpus_file.parent)
    processes = [
        subprocess.Popen(
            f"ip netns exec {name} env {variables} {sys.executable} -m jaxembed {SKIPGRAM} "
            f"--output host{index} --devices {1 + index} --coordinator {host}:9911 --processes 2 "
            f"--process_id {index} --join_timeout 60".split()
        )
        for index, (name, host) in enumerate(
            zip(namespaces, [first_host, ADDRESSES[0]], strict=True)
        )
    ]
    try:
        assert [process.wait(180) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    assert main(f"{SKIPGRAM} --output alone --devices 1".split()) == 0
    directory = corpus_file.parent
    assert (directory / "host0.csv").read_bytes() == (directory / "alone.csv").read_bytes()
    assert not (directory / "host1.csv").exists()


def test_a_detected_coordinator_listens_at_its_address_only(namespaces, corpus_file):
    variables = f"SLURM_JOB_ID=1 SLURM_STEP_NODELIST={ADDRESSES[0]} SLURM_NTASKS=2 SLURM_LOCALID=0"
    inside = ["ip", "netns", "exec", namespaces[0]]
    command = f"env {variables} SLURM_PROCID=0 {sys.executable} -m jaxembed {SKIPGRAM} --output v"
    arguments = [*inside, *command.split(), "--detect_cluster", "--join_timeout", "60"]
    with subprocess.Popen(arguments, cwd=corpus_file.parent) as process:
        while not (sockets := subprocess.check_output([*inside, "ss", "-Hltn"], text=True)):
            assert process.poll() is None
            time.sleep(0.1)
        process.terminate()
    assert all(ADDRESSES[0] in line.split()[3] for line in sockets.splitlines())


@pytest.mark.parametrize(("detected", "expected"), [(False, "127.0.1.1:9"), (True, None)])
def test_a_hostname_on_the_loopback_interface_gets_a_warning(
    monkeypatch, caplog, detected, expected
):
    monkeypatch.setattr(network, "_find_local_address", lambda host: "127.0.1.1")
    assert network.choose_bind_address("node0:9", detected=detected) == expected
    assert "node0 resolves to the loopback address 127.0.1.1" in caplog.text


def test_a_missing_private_module_costs_only_a_warning(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "jax._src.clusters", None)
    assert network.detect_cluster(ClusterOptions(detect_cluster=True)) == (None, None)
    assert "listens on every interface" in caplog.text


@pytest.mark.parametrize("process_id", [0, 1])
def test_the_writer_follows_the_process_id_and_not_jaxs_index(monkeypatch, process_id):
    monkeypatch.setattr(cluster, "has_peers", lambda: True)
    monkeypatch.setattr(cluster, "given_process_id", process_id)
    monkeypatch.setattr("jax.process_index", lambda: 1 - process_id)
    assert cluster.is_writer() == (process_id == 0)

import os

import pytest

from jaxembed.host import cgroups, memory
from jaxembed.host.threads import core_count

NEWER = {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}
NEWER |= {"job/memory.max": "max", "job/step/memory.max": "4096"}
OLDER = {"memory/job/memory.limit_in_bytes": "4096"}
OLDER |= {f"cpu,cpuacct/{group}cpu.cfs_period_us": "100000" for group in ("", "job/")}
OLDER |= {"cpu,cpuacct/cpu.cfs_quota_us": "-1", "cpu,cpuacct/job/cpu.cfs_quota_us": "250000"}


@pytest.mark.parametrize(
    ("membership", "files"),
    [("0::/job/step", NEWER), ("3:cpuset:/\n2:cpu,cpuacct:/job\n1:memory:/job", OLDER)],
    ids=["version 2", "version 1"],
)
def test_the_tightest_limit_around_a_job_holds(membership, files, tmp_path, write, monkeypatch):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        write(content + "\n", name)
    monkeypatch.setattr(cgroups, "_MEMBERSHIP", write(membership + "\n"))
    monkeypatch.setattr(cgroups, "_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert (core_count(), memory.capacity.__wrapped__()) == (3, 4096)

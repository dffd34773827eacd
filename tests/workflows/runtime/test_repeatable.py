"""A thread pool is made once for a process, so each size needs a process of its own."""

import os
import subprocess
import sys

RUN = """
import sys, zlib, jax, numpy as np, jaxembed
jax.config.update("jax_num_cpu_devices", devices := int(sys.argv[1]))
rows = np.random.default_rng(0).normal(size=(3, 1100, 100))
x, y = (jaxembed.Embeddings(range(1100), rows[0] + noise) for noise in rows[1:])
aligned = jaxembed.align(x, y, list(zip(x, y))[:200], self_learning=2)
blind = jaxembed.align(x, jaxembed.Embeddings(range(2000, 3100), x.vectors), starts=1, force=True)
fitted = jaxembed.convert(x, subwords=True, subword_blend=0.5)
combined = jaxembed.combine([x, y], method="caeme", epochs=1, batch_size=2048, devices=devices)
closed = jaxembed.combine([x, y]).embeddings
results = aligned.source, blind.source, fitted, combined.embeddings, closed
print(*(zlib.crc32(table.vectors) for table in results))
"""


def test_fits_give_the_same_bytes_with_any_threads_and_devices():
    def start(devices, threads, lapack):
        settings = os.environ | {"PJRT_NPROC": str(threads), "OPENBLAS_NUM_THREADS": str(lapack)}
        command = [sys.executable, "-c", RUN, str(devices)]
        return subprocess.Popen(command, env=settings, stdout=subprocess.PIPE)

    few, many = (run.communicate()[0].split() for run in [start(1, 1, 1), start(3, 16, 2)])
    assert len(few) == 5
    assert few == many

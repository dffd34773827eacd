import gc
import os
import tempfile
from importlib.util import find_spec

import pytest
from hypothesis import settings

# The tests' arrays are tiny, so nearly all their time would go into compiling. These settings come
# before JAX loads, and the processes that tests start inherit them.
QUICK = ["--xla_backend_optimization_level=0", "--xla_llvm_disable_expensive_passes"]
QUICK.append("--xla_cpu_parallel_codegen_split_count=1")
CACHE = tempfile.TemporaryDirectory()
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", CACHE.name)
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
os.environ.update(JAX_PLATFORMS="cpu", XLA_FLAGS=" ".join(QUICK))
os.environ.update(PJRT_NPROC="1", OPENBLAS_NUM_THREADS="1")  # Each worker has one core.
gc.set_threshold(500_000)


settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure():
    import jax
    import shapes

    shapes.install()
    jax.config.update("jax_num_cpu_devices", 4)
    jax.devices()  # Fixes the count, which a command run in this process would otherwise set.


def pytest_runtest_setup(item):
    if item.get_closest_marker("gensim") and not find_spec("gensim"):
        pytest.skip("gensim is not installed")


@pytest.fixture
def as_users_compile(monkeypatch):
    """Makes the processes that a test starts compile with all optimisations, which can round."""
    monkeypatch.delenv("XLA_FLAGS")
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")


@pytest.fixture
def corpus_file(tmp_path):
    from corpora import topic_sentences

    path = tmp_path / "corpus.txt"
    path.write_text("".join(" ".join(words) + "\n" for words in topic_sentences()))
    return path


@pytest.fixture
def write(tmp_path):
    """Writes bytes or text to a new file and returns its path."""

    def write(content, name="input.txt"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write

"""Keeps the machine's timing and its number of cores out of a result's bits."""

import contextlib
import functools
import logging
from collections.abc import Callable, Iterator
from typing import Any

import jax

_log = logging.getLogger(__name__)

# Kernels that are picked by timing differ from run to run, and so does their rounding.
NO_AUTOTUNING = {"xla_gpu_autotune_level": 0}


class _LazyJit:
    """Defers `jax.jit` to the first use, since its options depend on the backend."""

    def __init__(self, function: Callable[..., Any], static_names: tuple[str, ...]) -> None:
        self._function, self._static_names = function, static_names
        self._jitted: dict[str, Any] = {}

    def _get_jitted(self) -> Any:
        if (backend := jax.default_backend()) not in self._jitted:
            self._jitted[backend] = jax.jit(
                self._function,
                static_argnames=self._static_names,
                compiler_options=get_compiler_options(),
            )
        return self._jitted[backend]

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._get_jitted()(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Introspection must not start a backend.
            raise AttributeError(name)
        return getattr(self._get_jitted(), name)


def get_compiler_options() -> dict[str, Any]:
    """Returns the options that make the default backend's results repeatable."""
    return filter_options(NO_AUTOTUNING) if jax.default_backend() == "gpu" else {}


def filter_options(options: dict[str, Any]) -> dict[str, Any]:
    """Drops the compiler options that this version of XLA rejects, with a warning."""
    return dict(_filter_option_items(tuple(options.items())))


@functools.cache
def _filter_option_items(items: tuple[tuple[str, Any], ...]) -> tuple[tuple[str, Any], ...]:
    try:
        jax.jit(lambda: None, compiler_options=dict(items)).lower().compile()
    except jax.errors.JaxRuntimeError as error:
        if len(items) > 1:
            return tuple(kept for item in items for kept in _filter_option_items((item,)))
        _log.warning(f"compiling without the option {items[0][0]}, which XLA rejects: {error}")
        return ()
    return items


@functools.lru_cache(maxsize=128)
def jit(function: Callable[..., Any], *static_names: str) -> Any:
    """Compiles a function so that a GPU gives the same bits on every run, unless floats collide.

    Only the outermost `jax.jit` may have compiler options, so the pure functions cannot set them.
    To add floats at indices that may repeat, use `segments`.
    """
    return _LazyJit(function, static_names)


def with_static(*names: str) -> Callable[[Callable[..., Any]], Any]:
    """Gives `jit` as a decorator, with these arguments static."""
    return lambda function: jit(function, *names)


@contextlib.contextmanager
def serial_lapack() -> Iterator[None]:
    """Keeps BLAS and LAPACK to one thread for a while, since each count rounds differently."""
    import threadpoolctl  # It sets a variable in the environment, which importing us must not.

    # Only a library that is loaded can be limited, and JAX loads its LAPACK on first use.
    jit(jax.lax.linalg.cholesky).lower(jax.ShapeDtypeStruct((1, 1), "float32"))
    with threadpoolctl.threadpool_limits(1, "blas"):
        yield

"""Checks the shapes and dtypes in the source's jaxtyping annotations whenever a test calls it.

An import hook decorates every function; jaxtyping's own fails on Python 3.15.
Only arrays are looked at, whether NumPy's or JAX's, so a wrong argument of another kind still
reaches the product's own checks.
"""

import ast
import functools
import inspect
import sys
import types
import typing
from importlib.machinery import PathFinder, SourceFileLoader

import jax
import numpy as np
from jaxtyping import jaxtyped


class Loader(SourceFileLoader):
    def get_code(self, name):
        tree = ast.parse(self.get_source(name))
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                decorator = ast.parse("__import__('shapes').checked", mode="eval").body
                node.decorator_list.append(ast.increment_lineno(decorator, node.lineno - 1))
        return compile(tree, self.path, "exec")


class Finder(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name.startswith("jaxembed.") and (spec := super().find_spec(name, path, target)):
            spec.loader = Loader(name, spec.origin)
            return spec
        return None


def install():
    sys.meta_path.insert(0, Finder)


def checked(function):
    if not inspect.isfunction(function) or not any(
        map(has_arrays, function.__annotations__.values())
    ):
        return function
    signature, hints = inspect.signature(function), function.__annotations__

    @functools.wraps(function)
    def wrapper(*arguments, **keywords):
        with jaxtyped("context"):
            for name, value in signature.bind(*arguments, **keywords).arguments.items():
                check(value, hints.get(name), f"{function.__qualname__}'s {name}")
            result = function(*arguments, **keywords)
            check(result, hints.get("return"), f"{function.__qualname__}'s result")
        return result

    return wrapper


def has_arrays(hint):
    parts = hint.__annotations__.values() if hasattr(hint, "_fields") else typing.get_args(hint)
    return hasattr(hint, "dim_str") or any(map(has_arrays, parts))


def check(value, hint, name):
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        # Of several kinds of array, as for a random key, any will do.
        arrays = [of_any_library(part) for part in parts if hasattr(part, "dim_str")]
        if len(arrays) < 2 or not isinstance(value, tuple(arrays)):
            for part in parts:
                check(value, part, name)
    elif isinstance(value, np.ndarray | jax.Array):
        if hasattr(hint, "dim_str") and not isinstance(value, of_any_library(hint)):
            raise TypeError(f"{name} is {value.dtype}{list(value.shape)}, not {hint.__name__}")
    elif origin is tuple and isinstance(value, tuple):
        each = parts[:1] * len(value) if ... in parts else parts
        for item, part in zip(value, each, strict=True):
            check(item, part, name)
    elif hasattr(hint, "_fields") and isinstance(value, hint):
        with jaxtyped("context"):  # A named tuple's axes have names of their own.
            for field, part in hint.__annotations__.items():
                check(getattr(value, field), part, f"{name}.{field}")


@functools.cache
def of_any_library(hint):
    return hint.dtype[typing.Any, hint.dim_str]

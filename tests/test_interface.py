"""Laws of the whole public interface: it is exported, documented, and its examples run."""

import dataclasses
import doctest
import inspect
import typing

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxembed

MODULES = {n: m for n in jaxembed.__all__ if inspect.ismodule(m := getattr(jaxembed, n))}


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("jaxembed")


def public_things():
    yield from (getattr(jaxembed, name) for name in jaxembed.__all__)
    for module in MODULES.values():
        for name, thing in inspect.getmembers(module, is_ours):
            defined_here = thing.__module__ == module.__name__ and name[0] != "_"
            if defined_here or name in getattr(module, "__all__", ()):
                yield thing


PUBLIC = list(dict.fromkeys(t for t in public_things() if callable(t) and is_ours(t)))
FUNCTIONS = [thing for thing in PUBLIC if not inspect.isclass(thing)]


def name(thing):
    return f"{thing.__module__.removeprefix('jaxembed.')}.{thing.__name__}"


def classes_in(hint):
    if inspect.isclass(hint) and is_ours(hint):
        yield hint
    for part in hint if isinstance(hint, list) else typing.get_args(hint):
        yield from classes_in(part)


def hints_of(thing):
    yield from inspect.get_annotations(inspect.unwrap(thing)).values()
    if inspect.isclass(thing):
        if dataclasses.is_dataclass(thing):
            yield from (field.type for field in dataclasses.fields(thing))
        for key, member in vars(thing).items():
            member = getattr(member, "fget", getattr(member, "__func__", member))
            if inspect.isfunction(member) and (key[0] != "_" or key == "__init__"):
                yield from member.__annotations__.values()


def test_every_type_in_a_public_signature_is_exported():
    used = {kind for thing in PUBLIC for hint in hints_of(thing) for kind in classes_in(hint)}
    assert {jaxembed.Matches, jaxembed.Interval, jaxembed.skipgram.Layout} < used
    assert not used - set(PUBLIC)


@pytest.mark.parametrize("function", FUNCTIONS, ids=name)
def test_a_function_documents_its_arguments_and_result_with_an_example(function):
    text, signature = inspect.getdoc(function), inspect.signature(function)
    assert [argument for argument in signature.parameters if f"{argument}: " not in text] == []
    assert "Returns:" in text or signature.return_annotation is None
    assert ">>> " in text


EXAMPLES = [
    pytest.param(thing, marks=[pytest.mark.gensim] * (thing is jaxembed.to_gensim))
    for thing in PUBLIC
    if ">>> " in (thing.__doc__ or "")
]


@pytest.mark.parametrize("thing", EXAMPLES, ids=name)
def test_the_example_runs_and_prints_what_it_shows(thing, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"jaxembed": jaxembed, "jax": jax, "jnp": jnp, "np": np, **MODULES}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(thing), names, name(thing), "", 0)
    with np.printoptions(precision=3, suppress=True):
        assert not doctest.DocTestRunner().run(example).failed

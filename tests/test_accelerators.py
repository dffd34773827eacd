"""The part of `scripts/benchmarks/accelerators.py` that needs no CUDA, and its tools."""

import functools

import accelerators
import h100
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxembed import neighbors

# The script runs them all. These few reach most of the products.
JOBS = "align_rcsls", "daeme_4", "query", "translate", "own_jit", "skipgram_4"


def faults_of(job):
    programs = accelerators.record(job)
    assert programs
    found = {(each.name, fault) for each in programs for fault in each.faults_when_lowered()}
    return found - accelerators.ACCEPTED.keys()


@pytest.mark.parametrize("job", JOBS)
def test_programs_lower_for_a_tpu_in_float32_and_are_not_autotuned(job):
    assert not faults_of(functools.partial(accelerators.JOBS[job], accelerators.Size(200, 16)))


def test_a_single_careless_operation_is_found():
    faults = faults_of(lambda: jnp.ones((2, 2)) @ jnp.ones((2, 2)))
    assert faults == {("matmul", "autotuned"), ("matmul", "product below float32")}


def test_the_gradient_of_hubness_scatters_only_integers_and_is_right_both_ways():
    x, y = np.float32(np.random.default_rng(0).normal(size=(2, 30, 4)))
    hubness = functools.partial(neighbors.hubness, x, neighborhood=5)
    gradient = jax.jit(jax.grad(lambda y: hubness(y).sum()))
    text = gradient.trace(y).lower(lowering_platforms=("tpu",)).as_text()
    results = [part.split("}) :")[1].splitlines()[0] for part in text.split('.scatter"')[1:]]
    assert results
    assert not any("f32" in types for types in results)
    chosen = x @ y.T >= np.sort(x @ y.T)[:, -5, None]
    np.testing.assert_allclose(gradient(y), chosen.T @ x / 5, atol=1e-5)
    np.testing.assert_allclose(jax.jvp(hubness, [y], [y])[1], hubness(y), atol=1e-5)


HLO = """
%sum (a: f32[], b: f32[]) -> f32[] {
  %a = f32[] parameter(0)
  ROOT %c = f32[] add(%a, %a)
}

%update (t: f32[1000,8], i: s32[4]) -> f32[1000,8] {
  %t = f32[1000,8]{1,0} parameter(0)
  %i = s32[4]{0} parameter(1)
  %g = f32[4,8]{1,0} gather(%t, %i), slice_sizes={1,8}
  ROOT %s = f32[1000,8]{1,0} scatter(%t, %i, %g), to_apply=%sum
}

%body (p: (f32[1000,8], s32[4])) -> f32[1000,8] {
  %t = f32[1000,8]{1,0} parameter(0)
  %i = s32[4]{0} parameter(1)
  %all = s32[16]{0} all-gather(%i), dimensions={0}
  ROOT %f = f32[1000,8]{1,0} fusion(%t, %i), kind=kInput, calls=%update
}

ENTRY %main (t: f32[1000,8]) -> f32[8,8] {
  %t = f32[1000,8]{1,0} parameter(0)
  %k = f32[] while(%t), condition=%sum, body=%body, backend_config={"known_trip_count":{"n":"7"}}
  %open = f32[] while(%t), condition=%sum, body=%body
  ROOT %d = f32[8,8]{1,0} dot(%t, %t), lhs_contracting_dims={0}, rhs_contracting_dims={0}
}
"""


def test_compiled_text_is_read():
    entry, known, unknown = h100.read(HLO).walk()
    assert entry.kernels == [("d", 32_000, 256, 2 * 8 * 8 * 1000, False)]
    assert known.kernels == [("f", 2 * 128 + 16, 128, 0, True)]
    assert known.collectives == [("all-gather", 16, 64)]
    assert (known.trips, known.waits, unknown.trips, unknown.waits) == (7, [], None, ["open"])
    assert entry.total(lambda block: len(block.kernels), unknown=10) == 1 + 7 + 10 * 2

"""Compiles for H100s without having one, and reads what the compiled program would launch.

`cards` needs JAX's CUDA plugin, `ptxas` on the path and `JAX_PLATFORMS=cpu`; `read` needs nothing:

    card = jax.sharding.SingleDeviceSharding(*h100.cards(1))
    compiled = jax.jit(function, in_shardings=card).lower(*shapes).compile()
    entry = h100.read(compiled.as_text())
    print(entry.total(lambda block: len(block.kernels)))
"""

import collections
import functools
import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
from jax.experimental import topologies

BYTES = 80e9
# The SXM card's published figures, as XLA's `GpuTargetConfigProto`.
_CARD = """
platform_name: "CUDA"
gpu_device_info {
  name: "NVIDIA H100 80GB HBM3" driver_version: "13.0.0" runtime_version: "13.0.0"
  cuda_compute_capability { major: 9 feature_extension: ACCELERATED_FEATURES }
  core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  device_memory_size: 85000000000 memory_bandwidth: 3350000000000 l2_cache_size: 52428800
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  registers_per_block_limit: 65536 registers_per_core_limit: 65536
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  thread_dim_limit_x: 1024 thread_dim_limit_y: 1024 thread_dim_limit_z: 64
}
"""
_INSTRUCTION = re.compile(r"\s+(?:ROOT )?%(\S+) = (.*?) ([a-z][\w-]*)\((.*?)\)(,.*)?$")
_ARRAY = re.compile(r"\b(pred|[a-z]+\d+)\w*\[([\d,]*)\]")
_COLLECTIVE = re.compile("all-|ragged-all-|reduce-scatter|collective-|send|recv")
_NO_KERNEL = re.compile(
    r"parameter|constant|tuple|get-tuple-element|bitcast|after-all|add-dependency|opt-barrier"
    r"|.*-(done|update)"
)
# Where the rows to write are among the operands.
_UPDATES = {"scatter": -1, "dynamic-update-slice": 1}


class Kernel(NamedTuple):
    """One launch or library call. Indexing counts the rows that it touches, not the whole table."""

    name: str
    read: int  # Bytes.
    written: int
    flops: int  # Of matrix products only.
    collides: bool  # It scatters floats to indices that may repeat, so in no fixed order.


class Collective(NamedTuple):
    """An exchange among devices, with the bytes of one device's operands and results."""

    kind: str
    given: int
    result: int


class Block(NamedTuple):
    """The entry of a program, a loop's body with its condition, or a conditional's branch.

    Attributes:
        name: Its name in the HLO.
        trips: How often it runs each time that the block around it does. None if the data decide.
        kernels: What one trip launches, apart from inner blocks and collectives.
        collectives: What one trip exchanges.
        waits: Where, in one trip, the host must read a result before it can launch more: the
            condition of a loop without a known trip count, a conditional, or a callback. Waits
            inside a library call, such as cuSOLVER's, cannot be seen.
        inner: Its loops and branches.
    """

    name: str
    trips: int | None
    kernels: list[Kernel]
    collectives: list[Collective]
    waits: list[str]
    inner: list["Block"]

    def walk(self) -> Iterator["Block"]:
        """Gives this block and every block within it."""
        yield self
        for block in self.inner:
            yield from block.walk()

    def total(self, measure: Callable[["Block"], float], unknown: float = 1) -> float:
        """Sums `measure` over all trips of all blocks, with `unknown` trips where data decide."""
        trips = unknown if self.trips is None else self.trips
        return trips * (measure(self) + sum(each.total(measure, unknown) for each in self.inner))


@functools.cache
def cards(count: int) -> tuple[Any, ...]:
    """Gives the devices of a host with so many H100s. Programs compile for them, but cannot run."""
    jax.devices()  # Loads the plugin.
    host = topologies.get_topology_desc(
        platform="cuda", target_config=_CARD, topology=f"1x1x{count}"
    )
    return tuple(host.devices)


def bytes_held(memory: Any) -> int:
    """Gives the most that a card holds while it runs a program, from its memory analysis."""
    held = memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
    return held + memory.temp_size_in_bytes


def read(hlo: str) -> Block:
    """Reads the text of a program that was compiled for a GPU, and gives its entry."""
    computations: dict[str, list[_Op]] = {}
    for header, lines in re.findall(r"^((?:ENTRY )?%\S+) .*\{\n((?:.+\n)*?)\}", hlo, re.MULTILINE):
        ops: dict[str, _Op] = {}
        for line in lines.splitlines():
            name, shape, code, given, attributes = _INSTRUCTION.match(line).groups("")
            operands = [ops[operand] for operand in re.findall(r"%([^\s,]+)", given)]
            called = {
                role: [computations[each] for each in re.findall(r"%([^\s,}]+)", names)]
                for role, names in re.findall(r"(\w+)=(%\S+|\{%.*?\})", attributes)
                if role != "predecessors"
            }
            ops[name] = _Op(name, shape, code, operands, attributes, called)
        computations[header.removeprefix("%")] = list(ops.values())
    (entry,) = (name for name in computations if name.startswith("ENTRY"))
    return _block("entry", 1, computations[entry])


class _Op(NamedTuple):
    name: str
    shape: str
    code: str
    operands: list["_Op"]
    attributes: str
    called: dict[str, list[list["_Op"]]]

    @property
    def dimensions(self) -> list[int]:
        return _numbers(_ARRAY.search(self.shape)[2])

    @property
    def size(self) -> int:
        return math.prod(self.dimensions)

    @property
    def bytes(self) -> int:
        return sum(
            math.prod(_numbers(sizes)) * max([8, *_numbers(kind)]) // 8
            for kind, sizes in _ARRAY.findall(self.shape)
        )


def _numbers(text: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", text)]


def _block(name: str, trips: int | None, ops: list[_Op]) -> Block:
    block = Block(name, trips, [], [], [], [])
    for op in _inlined(ops):
        if op.code == "while":
            known = re.search(r'"known_trip_count":\{"n":"(\d+)"', op.attributes)
            # With a known count, the host repeats the body and never runs the condition.
            each_trip = op.called["body"][0] + ([] if known else op.called["condition"][0])
            block.inner.append(_block(op.name, known and int(known[1]), each_trip))
            block.inner[-1].waits.extend([] if known else [op.name])
        elif op.code == "conditional":
            block.waits.append(op.name)
            branches = [branch for role in op.called.values() for branch in role]
            block.inner.extend(_block(op.name, None, branch) for branch in branches)
        elif _NO_KERNEL.fullmatch(op.code):
            continue
        elif _COLLECTIVE.match(op.code):
            given = sum(operand.bytes for operand in op.operands)
            result = op.bytes - given * op.shape.startswith("((")  # A start repeats its operands.
            block.collectives.append(Collective(op.code.removesuffix("-start"), given, result))
        elif "callback" in op.attributes.partition("metadata=")[0]:
            block.waits.append(op.name)
        else:
            block.kernels.append(_kernel(op))
    return block


def _inlined(ops: list[_Op]) -> Iterator[_Op]:
    for op in ops:
        if op.code in ("call", "async-start"):
            yield from _inlined((op.called.get("to_apply") or op.called["calls"])[0])
        else:
            yield op


def _kernel(op: _Op) -> Kernel:
    if "calls" in op.called:
        ops = op.called["calls"][0]
    else:
        inputs = [_Op(each.name, each.shape, "parameter", [], "", {}) for each in op.operands]
        # A library's further results are its workspace.
        shape = _ARRAY.search(op.shape)[0] if "__cublas" in op.attributes else op.shape
        ops = [*inputs, op._replace(operands=inputs, shape=shape)]
    collides = any(
        each.code == "scatter"
        and re.search(r"\b(b?f|c)\d+\[", each.shape)
        and "unique_indices=true" not in each.attributes
        and each.called["to_apply"][0][-1].code not in ("maximum", "minimum")
        for each in ops
    )
    return Kernel(
        op.name, _bytes_read(ops), _bytes_written(ops[-1]), sum(map(_flops, ops)), collides
    )


def _bytes_read(ops: list[_Op]) -> int:
    """Follows, from the result backwards, what fraction of each value is needed."""
    needed = collections.defaultdict(float, {ops[-1].name: 1.0})
    for op in reversed(ops):
        for number, operand in enumerate(op.operands):
            fraction = min(1, needed[op.name])
            if number == 0 and op.code in ("gather", "slice", "dynamic-slice", "broadcast"):
                fraction *= op.size / max(1, operand.size)
            elif number == 0 and op.code in _UPDATES:
                fraction = (op.code == "scatter") * op.operands[-1].size / max(1, operand.size)
            needed[operand.name] += fraction
    inputs = {op.name: op.bytes for op in ops if op.code == "parameter"}
    return round(sum(min(1, needed[name]) * size for name, size in inputs.items()))


def _bytes_written(op: _Op) -> int:
    if op.code in ("tuple", "bitcast"):
        return sum(map(_bytes_written, op.operands))
    return op.operands[_UPDATES[op.code]].bytes if op.code in _UPDATES else op.bytes


def _flops(op: _Op) -> int:
    summed = re.search(r'lhs_contracting_dim(?:s=|ensions":)[{[](.*?)[]}]', op.attributes)
    if not summed:
        return sum(map(_flops, op.called.get("calls", [[]])[0]))
    return 2 * op.size * math.prod(op.operands[0].dimensions[axis] for axis in _numbers(summed[1]))

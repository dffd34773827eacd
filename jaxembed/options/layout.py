"""The sizes of the pieces that a skip-gram run cuts its corpus into."""

import math
from typing import NamedTuple

from jaxembed.options.skipgram import SkipgramOptions

_SPAN_IDS = 1 << 15
_POOL_SPANS = 64, 4096
_MOST_SHARES = 64
# A span comes with enough of what follows to hold this many windows, on average.
_WINDOWS_AHEAD = 16
_IDS_AHEAD = 1024, _SPAN_IDS


class _Sizing(NamedTuple):
    """Limits on the default step. Larger steps are faster, but too few of them learn less."""

    fewest_steps: int  # In an epoch. Many small shares bear fewer than one large share does.
    most_blocks: int  # In a share: what fits a core's cache, or what fills a card.
    blocks_per_span: int  # A pool has a span for so many blocks of a step.


CPU = _Sizing(fewest_steps=750, most_blocks=32, blocks_per_span=8)
ACCELERATOR = _Sizing(fewest_steps=500, most_blocks=4096, blocks_per_span=4)


class Layout(NamedTuple):
    """The sizes of spans, pools, blocks and shares. None depends on the number of devices.

    An epoch reads the corpus in *spans* of consecutive ids, a *pool* of randomly chosen spans at a
    time. What subsampling keeps of a pool is cut into *blocks* of consecutive tokens. These are
    shuffled and dealt into steps, and each step into *shares*. A layout is static under `jit`.

    Attributes:
        window: Blocks overlap by this many tokens.
        length: Tokens in a block.
        blocks: Blocks in a share.
        shares: Shares in a step.
        span: Ids in a span.
        ahead: Ids after a span, in which its last tokens find their context.
        spans: Spans in a pool.
        min_blocks: A pool with fewer blocks is repeated up to this count. Otherwise the same few
            tokens would carry the whole weight of a group's negatives, and training would diverge.
    """

    window: int
    length: int
    blocks: int
    shares: int
    span: int
    ahead: int
    spans: int
    min_blocks: int = 0

    @property
    def stride(self) -> int:
        """Tokens from the start of one block to the start of the next."""
        return self.length - self.window

    @property
    def span_blocks(self) -> int:
        """The most blocks that a span can fill."""
        return math.ceil(self.span / self.stride)


def choose_layout(options: SkipgramOptions, ids: int, kept: float, *, accelerator: bool) -> Layout:
    """Picks the sizes for a corpus of so many `ids`, of which subsampling will keep `kept`."""
    sizing, window = ACCELERATOR if accelerator else CPU, options.window_size
    length = max(32, math.ceil(3 * window / 16) * 16)  # Keeps the overlap under a third.
    step_blocks = kept / (length - window) / sizing.fewest_steps
    group = options.negative_group
    blocks = options.blocks_per_share or group * _power_of_two(
        min(step_blocks, sizing.most_blocks) / group
    )
    shares = options.shares or _power_of_two(min(step_blocks / blocks, _MOST_SHARES))
    ahead = _within(_WINDOWS_AHEAD * window * ids / max(kept, 1), _IDS_AHEAD)
    all_spans = math.ceil(ids / _SPAN_IDS)
    pools = math.ceil(all_spans / _within(blocks * shares / sizing.blocks_per_span, _POOL_SPANS))
    spans = round_up_size(math.ceil(all_spans / pools))
    return Layout(window, length, blocks, shares, _SPAN_IDS, ahead, spans, min_blocks=group)


def round_up_size(size: int, bits: int = 4) -> int:
    """Rounds up to `bits` significant bits, so that similar inputs compile to the same shapes."""
    unit = 1 << max(size.bit_length() - bits, 0)
    return math.ceil(size / unit) * unit


def _power_of_two(at_most: float) -> int:
    return 1 << int(math.log2(max(at_most, 1)))


def _within(value: float, bounds: tuple[int, int]) -> int:
    return min(max(_power_of_two(value), bounds[0]), bounds[1])

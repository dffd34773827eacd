"""Reads text once into a `Corpus`. Memory follows the number of distinct words, not the length."""

import collections
import contextlib
import functools
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
from jaxtyping import Int

from jaxembed.errors import InputError, named
from jaxembed.host import memory
from jaxembed.host.corpus import LINE_END, Corpus
from jaxembed.host.printing import counted, some_of
from jaxembed.host.threads import core_count, ordered_map
from jaxembed.host.tokenizer import BOUNDARY, Tokenizer, can_form_phrase, is_prose, only_words
from jaxembed.host.words import has_stray_bytes
from jaxembed.io import files
from jaxembed.io.corpus import legacy_words, phrases, sources, tokens
from jaxembed.io.corpus.sources import Source
from jaxembed.io.corpus.tokens import END, Chunk, Text, Tokens
from jaxembed.io.text import decode
from jaxembed.options import CorpusOptions, RunOptions, SkipgramOptions

_SAMPLE_TOKENS = 50_000
_SAMPLE_WORDS = 20_000

_log = logging.getLogger(__name__)

Counts = Int[np.ndarray, " _ids"]


def read_corpus(
    source: Source,
    min_count: int = SkipgramOptions.min_count,
    threads: int | None = None,
    on_tokens: Callable[[int], object] = lambda count: None,
    *,
    options: CorpusOptions | None = None,
    split_like: Tokenizer | None = None,
    on_counts: Callable[[list[str], Counts], object] = lambda spellings, counts: None,
    **settings: Any,
) -> Corpus:
    """Reads text once, and keeps it as word ids in a temporary file.

    Args:
        source: Files, folders or patterns, of text or of records. Or in memory: strings, token
            lists, dict rows or a frame. Tokens are strings or integers.
        min_count: Words and phrases that occur fewer times are left out of the vocabulary.
        threads: The most threads to read files with.
        on_tokens: Is told how many more tokens have been read, for a progress bar.
        options: Where the text is, and how it is split.
        split_like: An earlier table's tokenizer. It stands in for `auto`, and its phrases are kept.
        on_counts: Is given every spelling and its count, including those below `min_count`.
        **settings: Any field of `CorpusOptions`, such as `phrases=True`.

    Returns:
        The corpus, for a `Sampler`.

    >>> corpus = jaxembed.read_corpus(["To be, or not to be."], min_count=2)
    >>> print(corpus.words, corpus.counts)
    ['to', 'be'] [2 2]
    """
    options = CorpusOptions.of(options, **settings)
    SkipgramOptions(min_count=min_count), RunOptions(threads=threads)
    found = sources.find(source)
    name, chunks = found.name, sources.chunks(found, options)
    asked = split_like.name if split_like and options.tokenizer == "auto" else options.tokenizer
    first = _first(chunks) if asked == "auto" else []
    by_words = asked == "words" or is_prose(_sample(first))
    is_text = all(isinstance(chunk, Text) for chunk in first)
    if by_words and options.tokenizer == "auto":
        _log.info(
            f"{name}: is split into lower-case words, without punctuation; "
            f"{named('tokenizer', 'whitespace')} keeps it as it is"
        )
    pairs = _filter_phrases(split_like.phrases if split_like else (), options)
    joins_phrases = options.phrases or bool(pairs)
    split = _select_splitter(by_words, joins_phrases, options)
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(files.scratch(name))
        worker_count = threads or core_count()
        all_chunks = itertools.chain(_handed_over(first), chunks)
        tokenized = ordered_map(split, all_chunks, worker_count)
        spellings, counts = _store_ids(tokenized, file, on_tokens, name, worker_count)
        if options.phrases:
            threshold = options.phrase_threshold
            new = phrases.find(_stored(file), counts, spellings, min_count, threshold, name)
            new = _filter_phrases(new, options)
            examples = some_of([f"{a}_{b}" for a, b in new[:9]])
            _log.info(f"{name}: has {counted(len(new), 'phrase')}{': ' * bool(new)}{examples}")
            pairs = tuple(dict.fromkeys(pairs + new))
        if joins_phrases:
            joiner, single = phrases.Joiner(spellings, pairs), file
            file, spellings = stack.enter_context(files.scratch(name)), joiner.spellings
            counts = np.zeros(len(spellings), np.int64)
            for ids in joiner.join(_stored(single)):
                np.add.at(counts, ids, 1)
                files.write_scratch(file, ids.data, name)
            counts[LINE_END] = 0
        stream = np.asarray(np.memmap(file, np.int32, "r"))
    tokenizer = Tokenizer("words" if by_words else "whitespace", pairs)
    corpus = _with_vocabulary(stream, spellings, counts, tokenizer, min_count, name)
    is_misjudged = asked == "auto" and not by_words and _ends_as_prose(corpus)
    if is_misjudged and is_text and found.is_repeatable and not options.is_legacy:
        advice = f"{named('tokenizer', 'whitespace')} keeps it as it is"
        _log.info(f"{name}: is raw prose after its start, so it is split into words; {advice}")
        options = options.replace(tokenizer="words")
        return read_corpus(
            found, min_count, threads, options=options, split_like=split_like, on_counts=on_counts
        )
    on_counts(spellings, counts)
    del spellings
    pa.default_memory_pool().release_unused()
    memory.trim_heap()
    if is_misjudged:
        _log.warning(
            f"{name}: starts as tokens but holds raw prose, whose punctuation now clings to words; "
            f"{named('tokenizer', 'words')} splits all of it"
        )
    return corpus


def _select_splitter(
    by_words: bool, mark_boundaries: bool, options: CorpusOptions
) -> Callable[[Chunk], Tokens]:
    if not by_words:
        return tokens.by_whitespace
    if options.is_legacy:
        return functools.partial(tokens.by_words, extract_words=legacy_words.extract_words)
    extract_words = functools.partial(only_words, mark_boundaries=mark_boundaries)
    return functools.partial(tokens.by_words, extract_words=extract_words)


def _filter_phrases(
    pairs: tuple[tuple[str, str], ...], options: CorpusOptions
) -> tuple[tuple[str, str], ...]:
    """Drops pairs such as `thanks.` `Regards`, whose tokens still carry the sentence boundary."""
    return pairs if options.is_legacy else tuple(pair for pair in pairs if can_form_phrase(*pair))


def _first(chunks: Iterator[Chunk]) -> list[Chunk]:
    """Takes enough chunks to tell prose from tokens."""
    first, size = [], 0
    for chunk in chunks:
        first.append(chunk)
        size += len(chunk.positions) if isinstance(chunk, Tokens) else len(chunk.data) // 20
        if size >= _SAMPLE_TOKENS:
            break
    return first


def _sample(first: list[Chunk]) -> Iterable[tuple[str, int]]:
    """Counts the first tokens, which are the same whatever kind of file they came in."""
    texts = (chunk.data for chunk in first if isinstance(chunk, Text))
    each = (text.split(None, _SAMPLE_TOKENS)[:_SAMPLE_TOKENS] for text in texts)
    pieces = itertools.islice(itertools.chain.from_iterable(each), _SAMPLE_TOKENS)
    return ((decode(piece), count) for piece, count in collections.Counter(pieces).items())


def _handed_over(first: list[Chunk]) -> Iterator[Chunk]:
    while first:
        yield first.pop(0)


def _ends_as_prose(corpus: Corpus) -> bool:
    return is_prose(zip(corpus.words[:_SAMPLE_WORDS], corpus.counts.tolist(), strict=False))


def _store_ids(
    chunks: Iterable[Tokens],
    file: IO[bytes],
    on_tokens: Callable[[int], object],
    name: str,
    worker_count: int,
) -> tuple[list[str], Counts]:
    """Writes the tokens as ids, and returns each id's spelling and count."""
    id_of = tokens.numbering(LINE_END + 1)
    id_of[END] = LINE_END
    numbered = (
        (np.fromiter(map(id_of.__getitem__, spellings), np.int32, len(spellings)), positions)
        for spellings, positions in chunks
    )
    counts, after_line_end = np.zeros(1, np.int64), True
    for ids, chunk_counts, stream in ordered_map(_encode_chunk, numbered, 1 + worker_count // 4):
        counts = np.pad(counts, (0, len(id_of) - len(counts)))
        np.add.at(counts, ids, chunk_counts)
        if len(stream):
            is_blank = after_line_end and stream[0] == LINE_END
            files.write_scratch(file, stream[int(is_blank) :].data, name)
            after_line_end = stream[-1] == LINE_END
        separator_ids = list({LINE_END, id_of.get(BOUNDARY, LINE_END)})
        on_tokens(int(chunk_counts.sum() - counts[separator_ids].sum()))
        counts[separator_ids] = 0
    if not counts.any():
        raise InputError(f"{name}: holds no words")
    return list(id_of), counts


def _encode_chunk(chunk: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, Counts, np.ndarray]:
    """Given spellings' ids and tokens' indices into them, returns the ids, counts and id stream."""
    ids, positions = chunk
    stream = ids.take(positions)
    # Blank lines leave no trace, so that they cannot change the random draws.
    is_end = stream == LINE_END
    blank = 1 + np.flatnonzero(is_end[1:] & is_end[:-1])
    counts = np.bincount(positions, minlength=len(ids))
    return ids, counts, np.delete(stream, blank) if len(blank) else stream


def _stored(file: IO[bytes]) -> Iterator[Int[np.ndarray, " _ids"]]:
    """Reads ids back. Mapping them would count as memory."""
    file.seek(0)
    while data := file.read(4 * phrases.CHUNK_IDS):
        yield np.frombuffer(data, np.int32)


def _with_vocabulary(
    stream: Int[np.ndarray, " stream"],
    spellings: list[str],
    counts: Counts,
    tokenizer: Tokenizer,
    min_count: int,
    name: str,
) -> Corpus:
    frequent = np.flatnonzero(counts >= max(min_count, 1))
    commas = f"; if commas separate its tokens, add {named('input_format', 'baskets')}"
    commas *= all("," in spelling for spelling in spellings[1:4])
    if len(frequent) < 2:
        raise InputError(
            f"{name}: training needs 2 words that occur at least {min_count} times, and there are "
            f"{len(frequent)}; add text or lower {named('min_count')}{commas}"
        )
    frequent = frequent[np.argsort(-counts[frequent], kind="stable")]
    rows = np.full(len(counts), -1, np.int32)
    rows[frequent] = np.arange(len(frequent))
    if strays := list(filter(has_stray_bytes, itertools.filterfalse(str.isascii, spellings))):
        _log.warning(
            f"{name}: {len(strays):,} words are not UTF-8 and keep their bytes: {some_of(strays)}; "
            f"if the text has another {named('encoding')}, give it"
        )
    words = [spellings[i] for i in frequent.tolist()]
    corpus = Corpus(stream, rows, words, counts[frequent], int(counts.sum()), tokenizer)
    if not corpus.has_pair():
        raise InputError(
            f"{name}: no line holds two different vocabulary words, so there are no pairs to "
            f"train on; put a sentence or paragraph on each line{commas}"
        )
    return corpus

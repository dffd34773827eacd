"""Vectors in the native container, with their geometry, counts, tokenizer, subwords and edges."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxembed.errors import InputError
from jaxembed.host.edges import select_edges, validate_edges
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.mapped_subwords import MappedSubwords
from jaxembed.host.ngrams import Subwords
from jaxembed.host.space import Flattened, Space
from jaxembed.host.tokenizer import Tokenizer
from jaxembed.io import files, native, outputs
from jaxembed.io.text import decode, encode
from jaxembed.io.vectors import mapped_subwords
from jaxembed.io.vectors.rows import check_width
from jaxembed.options import GeometryName

_KIND = "vectors"


def read(path: files.PathLike, limit: int | None) -> tuple[Embeddings, GeometryName]:
    """Reads up to `limit` rows, and gives them with the geometry that the file states."""
    _, settings, arrays, _ = native.read(path, _KIND)
    with native.interpreting(path):
        check_width(arrays["vectors"].shape[1], path)
        words = _strings(arrays, "word", limit)
        counts = arrays["counts"][:limit] if "counts" in arrays else None
        vectors = arrays["vectors"][:limit]
        geometry, factors, _ = Space(
            settings["geometry"], settings["factors"], vectors.shape[1]
        ).checked()
        flattened = Flattened(**settings["flattened"]) if "flattened" in settings else None
        extras: dict[str, Any] = {"counts": counts, "flattened": flattened}
        if "tokenizer" in settings:
            if settings["tokenizer"] not in ("whitespace", "words"):
                raise ValueError("its tokenizer is unknown")
            halves = _strings(arrays, "phrase_word")
            phrases = tuple(zip(halves[::2], halves[1::2], strict=True))
            extras["tokenizer"] = Tokenizer(settings["tokenizer"], phrases)
        if "subwords" in settings:
            hashes = arrays.get("ngram_hashes")
            extras["subwords"] = Subwords(arrays["ngrams"], hashes=hashes, **settings["subwords"])
        if mapped := settings.get(mapped_subwords.KEY):
            extras["subwords"] = mapped_subwords.deserialize_subwords(mapped, arrays)
        if "edges" in arrays:
            row_count = len(arrays["vectors"])
            edges = validate_edges(arrays["edges"], row_count)
            extras["edges"] = select_edges(edges, row_count, slice(limit)) if limit else edges
        try:
            return Embeddings(words, vectors, geometry, factors, **extras), geometry
        except InputError:  # Version 1 let any rows be called hyperbolic.
            return Embeddings(words, vectors, **extras), geometry


def writer(embeddings: Embeddings) -> outputs.Writer:
    """Gives the function that writes a table."""
    arrays = {"vectors": embeddings.vectors, **_string_arrays("word", embeddings.words)}
    if embeddings.counts is not None:
        arrays["counts"] = np.asarray(embeddings.counts, np.int64)
    newer: dict[str, Any] = {}
    if embeddings.flattened:
        newer["flattened"] = embeddings.flattened._asdict()
    if tokenizer := embeddings.tokenizer:
        newer["tokenizer"] = tokenizer.name
        arrays |= _string_arrays("phrase_word", itertools.chain.from_iterable(tokenizer.phrases))
    if isinstance(subwords := embeddings.subwords, MappedSubwords):
        newer[mapped_subwords.KEY], mapped_arrays = mapped_subwords.serialize_subwords(subwords)
        arrays |= mapped_arrays
    elif subwords:
        newer["subwords"] = {n: getattr(subwords, n) for n in ("shortest", "longest", "length")}
        arrays["ngrams"] = subwords.vectors
        arrays |= {} if subwords.hashes is None else {"ngram_hashes": subwords.hashes}
    settings = {"geometry": embeddings.geometry, "factors": embeddings.factors}
    # The lowest version that holds the table, so that earlier releases open what they can.
    version = 3 if mapped_subwords.KEY in newer else 2 if newer else 1
    if embeddings.edges is not None:
        arrays["edges"], version = embeddings.edges, 3
    return native.writer(native.Stored(_KIND, settings | newer, arrays, version))


def _string_arrays(name: str, strings: Iterable[str]) -> dict[str, np.ndarray]:
    encoded = list(map(encode, strings))
    ends = np.cumsum(list(map(len, encoded)), dtype=np.int64)
    return {f"{name}s": np.frombuffer(b"".join(encoded), np.uint8), f"{name}_ends": ends}


def _strings(arrays: native.Arrays, name: str, limit: int | None = None) -> list[str]:
    text, bounds = arrays[f"{name}s"].tobytes(), np.append(0, arrays[f"{name}_ends"])
    if (np.diff(bounds) < 0).any() or bounds[-1] != len(text):
        raise ValueError("its words do not fill their bytes")
    return [decode(text[a:b]) for a, b in itertools.pairwise([0, *bounds[1:][:limit].tolist()])]

"""Infers phrases from rows such as `new_york`, for a table that records no tokenizer."""

import itertools
import logging

import numpy as np

from jaxembed.errors import named
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.printing import counted, some_of
from jaxembed.host.tokenizer import can_form_phrase
from jaxembed.host.words import fold
from jaxembed.io.corpus.phrases import join_tokens
from jaxembed.io.corpus.tokens import Tokens

_log = logging.getLogger(__name__)


class RowPhrases:
    """Joins adjacent tokens that spell a row of `table`. It is falsy if no row can be a phrase."""

    def __init__(self, table: Embeddings) -> None:
        self._table = table
        rows = [word for word in table.words if "_" in word and "_" in word.strip("_")]
        self._phrases = set(map(fold, rows))
        self._prefixes: set[str] = set()
        self._suffixes: set[str] = set()
        for phrase in self._phrases:
            parts = phrase.split("_")
            self._prefixes.update("_".join(parts[:index]) for index in range(1, len(parts)))
            self._suffixes.update("_".join(parts[index:]) for index in range(1, len(parts)))
        # word2phrase and gensim make longer phrases by joining pairs a second time.
        self._pass_count = 2 if any("_" in prefix for prefix in self._prefixes) else 1
        if rows:
            _log.info(
                f"the table has {counted(len(rows), 'row')} with underscores ({some_of(rows)}), to "
                f"which adjacent words are joined; {named('tokenizer', 'whitespace')} disables that"
            )

    def __bool__(self) -> bool:
        return bool(self._phrases)

    def join_phrases(self, tokens: Tokens, *, only_unknown: bool) -> Tokens:
        """Joins from left to right. With `only_unknown`, two known words stay apart."""
        for _ in range(self._pass_count - 1):
            tokens = join_tokens(
                tokens, self._find_pairs(tokens, only_unknown), keep_boundaries=True
            )
        return join_tokens(tokens, self._find_pairs(tokens, only_unknown))

    def _find_pairs(self, tokens: Tokens, only_unknown: bool) -> list[tuple[str, str]]:
        spellings, positions = tokens
        folded = list(map(fold, spellings))
        is_prefix = np.array([bool(word) and word in self._prefixes for word in folded])
        is_suffix = np.array([bool(word) and word in self._suffixes for word in folded])
        indices = np.flatnonzero(is_prefix.take(positions[:-1]) & is_suffix.take(positions[1:]))
        keys = np.unique(positions[indices].astype(np.int64) * len(folded) + positions[indices + 1])
        pairs = [
            (spellings[first], spellings[second])
            for first, second in map(divmod, keys.tolist(), itertools.repeat(len(folded)))
            if f"{folded[first]}_{folded[second]}" in self._phrases
            and can_form_phrase(spellings[first], spellings[second])
        ]
        rows = self._table.find(w for a, b in pairs for w in (a, b, f"{a}_{b}")).reshape(-1, 3)
        first, second, joined = np.where(rows >= 0, self._table.frequencies[rows], 0).T
        # A phrase has positive mutual information, unlike a rare web token such as `in_the`.
        is_phrase = joined > first * second
        if only_unknown:
            is_phrase &= first * second == 0
        return list(itertools.compress(pairs, is_phrase))

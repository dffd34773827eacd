import unicodedata

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from jaxembed.host.tokenizer import BOUNDARY, is_prose, only_words


@given(st.text("abZß1 9'.,;-!\"(яЖא", max_size=30))
def test_words_are_those_of_unicodes_word_boundaries(text):
    text = text.replace("א", "ب")  # Hebrew has rules of its own for quotes.
    # That library also keeps an apostrophe with a vowel after it, as French wants.
    text = regex.sub(r"(?<!\p{L})'(?=\p{L})", "", text)
    segments = regex.split(r"(?V1w)\b", text)
    assert only_words(text).split() == [s.lower() for s in segments if regex.search(r"\w", s)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("“Don\u2019t,” she said—it's 3.14, or 1,000!", "don't she said it's 3.14 or 1,000"),
        (
            "_very_ snake_case e.g. U.S.A. a:b well-known",
            "very snake_case e.g u.s.a a b well known",
        ),
        (unicodedata.normalize("NFD", "Café, NAÏVE"), "café naïve"),
        (
            "ﬁne \uff26\uff55\uff4c\uff4c co\u00adop a\u00a0b c\u200bd x™",
            "fine full coop a b c d x",
        ),
        ("हिन्दी भाषा। می\u200cخورم", "हिन्दी भाषा می\u200cخورم"),
        ('צה"ל, "שלום" ג\'ירפה', "צה\"ל שלום ג'ירפה"),
        ("ինչո՞ւ, եկա՛ր\u0589", "ինչո՞ւ եկա՛ր"),
        ("a__b __init__ x_\u203f_1 a_ _b", "a__b init x_\u203f_1 a b"),
        ("\uff13\uff0e\uff15 \uff11\uff0c\uff10\uff10\uff10\uff0e", "3.5 1,000"),
        ("র\u200d্যাব। അവന്\u200d \u200d👩\u200d💻", "র\u200d্যাব അവന്\u200d"),
        ("İstanbul Straße I ❤\ufe0f it", "istanbul straße i it"),
        ("北京 很好。 sch\udcf6n!", "北京 很好 sch\udcf6n"),
    ],
)
def test_words_in_many_scripts(text, words):
    assert only_words(text).split() == words.split()
    assert only_words(words).split() == words.split()


@pytest.mark.parametrize(
    ("text", "prose"),
    [
        ("The cat sat down. Then it left, and never came back.", True),
        ('"Кошка спит," сказал он тихо.', True),
        ("the cat sat down . then mr. smith left , and so did i .", False),
        ("mr. smith of the u.s. sold N shares of <unk> inc. to <unk> corp.", False),
        ("The/DT cat/NN sat/VBD ./. It/PRP left/VBD ,/, too/RB ./.", False),
        ("c++ C# node.js .NET #Tag @User en:Berlin", False),
        ("sku1, sku2 sku3, sku4", False),
        ("milk, bread, eggs, jam", False),
    ],
)
def test_only_raw_sentences_are_prose(text, prose):
    assert is_prose((piece, text.split().count(piece)) for piece in text.split()) == prose


def find_characters(pattern):
    """Returns the characters that match `pattern` and that `unicodedata` also knows."""
    characters = regex.findall(pattern, "".join(map(chr, range(0x20000))))
    return [c for c in characters if unicodedata.category(c) != "Cn"]


@pytest.mark.parametrize(
    ("word_break", "template"),
    [
        *[(name, "a{}b") for name in ["ALetter", "MidLetter", "MidNumLet", "ExtendNumLet", "ZWJ"]],
        *[(name, "1{}2") for name in ["Numeric", "MidNum", "MidNumLet", "Extend", "Format"]],
        ("Hebrew_Letter", '{0}"{0}'),
    ],
)
def test_each_word_break_class_stays_inside_a_word(word_break, template):
    colons, skin_tones = ":\ufe13\ufe55\uff1a", "".join(map(chr, range(0x1F3FB, 0x1F400)))
    characters = [
        character
        for character in find_characters(rf"\p{{Word_Break={word_break}}}")
        if character not in colons + skin_tones
        and " " not in unicodedata.normalize("NFKC", character)
    ]
    lines = only_words("\n".join(map(template.format, characters))).split("\n")
    assert characters
    assert [c for c, line in zip(characters, lines, strict=True) if " " in line] == []


def test_every_sentence_terminal_is_a_phrase_boundary():
    terminals = find_characters(r"\p{Sentence_Terminal}")
    text = " ".join(f'a{terminal}" b' for terminal in terminals)
    assert only_words(text, mark_boundaries=True).split() == ["a", BOUNDARY, "b"] * len(terminals)
    text = "3.5 e.g well-known 'a' b"
    assert only_words(text, mark_boundaries=True) == only_words(text)

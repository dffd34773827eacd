import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxembed import Embeddings, InputError
from jaxembed.io.wordlists import given as wordlists

PAIRS = [("cat", "dog", 7.5), ("nan", "null", 3), ("sun", "moon", 0.25)]
KNOWN = "cat dog nan null sun moon katze hund n noun verb family it es #cat source target"
WORDS = [*KNOWN.split(), *"abcdefghijkl", *range(20)]
TABLES = [Embeddings(WORDS, np.ones((len(WORDS), 1)))]


def read_similarity(path, columns=None):
    return wordlists.opened(path, wordlists.RATINGS, columns).entries(TABLES)


def read_dictionary(path, columns=None, header=None):
    return wordlists.opened(path, wordlists.PAIRS, columns, header=header).entries(TABLES)


def read_analogies(path):
    return wordlists.opened(path, wordlists.QUESTIONS, None).sections(TABLES)


@pytest.mark.parametrize(
    "text",
    [
        "cat\tdog\t7.5\nnan\tnull\t3\nsun\tmoon\t0.25\n",
        "\ufeffcat  dog 7.5 \r\n\r\nnan null 3\r\nsun moon .25",
        "# comment\ncat ||| dog ||| 7.5\nnan ||| null ||| 3\nsun ||| moon ||| 0.25\n",
        'Word 1,Word 2,Human (mean)\n"cat", "dog",7.5\nnan,null,3\nsun,moon,"0,25"\n,,\n',
        "Ratings;;\n;;\nw1;w2;score\ncat;dog;7,5\nnan;null;3\nsun;moon;0,25\n",
        "w1\tw2\tPOS\tSim\tSD\ncat\tdog\tN\t7.5\t1\nnan\tnull\tN\t3\t2\nsun\tmoon\tN\t0.25\t3\n",
        ",similarity,word1,word2,relation\n0,7.5,cat,dog,near\n1,3,nan,null,far\n2,0.25,sun,moon,far\n",
        "ID,Word 1,Word 2,Rater 1,Mean\n1,cat,dog,9,7.5\n2,nan,null,2,3\n3,sun,moon,1,0.25\n",
        "Word 1\tWord 2\tHuman (mean)\t1\ncat\tdog\t7.5\t9\nnan\tnull\t3\t2\nsun\tmoon\t0.25\t1\n",
        "cat dog N 7.5 1\nnan null N 3 2\nsun moon N 0.25 3\n",
        "Ratings\t\t\n```\ncat\tdog\t7.5\nnan\tnull\t3\nsun\tmoon\t0.25\n```\n",
        "7.5,cat,dog\n3,nan,null\n0.25,sun,moon\n",
        "0,1,2\ncat,dog,7.5\nnan,null,3\nsun,moon,0.25\n",
        ",first,second,rating\n0,cat,dog,7.5\n1,nan,null,3\n2,sun,moon,0.25\n",
    ],
)
def test_benchmarks_as_people_save_them(write, text):
    assert read_similarity(write(text)) == PAIRS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("cat dog\nsun moon\n", "expected 3 columns"),
        ("a b 1\nc d\ne f 2\n", "line 2"),
        ("w1,w2,score\na,b,n/a\nc,d,1\ne,f,2\n", "line 2"),
        ("a b 1..5\nc d 1\ne f 2\n", "line 1"),
        ("a b 1\nc d 2\ne f nan\n", "line 3"),
        ("a b 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_benchmarks_name_the_cause(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_similarity(write(text))


@pytest.mark.parametrize(
    "text",
    [
        "cat\tkatze\ndog\thund\nnull\tnull\n",
        "\ufeff# English to German\r\ncat ||| katze\r\n\r\ndog ||| hund\r\nnull ||| null",
        "source target\ncat katze\ndog  hund \nnull null\n",
        "cat katze 0.9\ndog hund 0.8\nnull null 1\n",
        'My list;;\nEnglish;German;Note\n"cat";katze;a, b\ndog;hund;\nnull;null;\n;;\n',
        "```\ncat,,katze\ndog,,hund\nnull,,null\n```\n",
        "cat\tkatze\ndog hund\nnull\tnull\n",
        '"cat" "katze"\n"dog" "hund"\n"null" "null"\n',
        '"cat" , "katze"\n"dog" , "hund"\n"null" , "null"\n',
        "sep=|\ncat|katze\ndog|hund\nnull|null\n",
        "source,target\ncat,katze\nsource,target\ndog,hund\nnull,null\n",
        "target,source\nkatze,cat\nhund,dog\nnull,null\n",
        "en,de\ncat,katze\ndog,hund\nnull,null\n",
        "noun,cat,katze\nnoun,dog,hund\nnoun,null,null\n",
        ",en,de\n0,cat,katze\n1,dog,hund\n2,null,null\n",
    ],
)
def test_dictionaries_as_people_save_them(write, text):
    assert read_dictionary(write(text)) == [("cat", "katze"), ("dog", "hund"), ("null", "null")]


@pytest.mark.parametrize("row", ["a,b,n/a", "cat,dog,", "cat,dog,#DIV/0!", "cat,dog,about 3"])
def test_a_first_row_without_a_rating_is_an_error_like_any_other(write, row):
    with pytest.raises(InputError, match=r"line 1: expected two words and a rating.*`header=True`"):
        read_similarity(write(row + "\nc,d,1.5\ne,f,2.5\n"))


def test_header_overrides_the_evidence(write):
    assert read_dictionary(write("it es\ncat katze\n"), header=True) == [("cat", "katze")]
    assert len(read_dictionary(write("source target\ncat katze\n"), header=False)) == 2


def test_a_phrase_is_never_split_into_a_wrong_pair(write):
    assert read_dictionary(write("a b\nice cream eis\nc d\n"))[1] == ("ice cream eis", "")
    assert read_dictionary(write("a\tb\nice cream\teis\n"))[1] == ("ice cream", "eis")


@pytest.mark.parametrize(
    "text",
    [
        ": one\na b c d\n: two\ne f g h\ni j k l\n",
        "\ufeffTitle\r\n\r\n:one\r\na\tb\tc\td\t\r\n# note\r\n: two \r\ne\tf\tg\th\r\ni\tj\tk\tl",
        ",type,w1,w2,w3,target\n: one\n0,family,a,b,c,d\n: two\n1,family,e,f,g,h\n2,noun,i,j,k,l\n",
        ": one\nfamily,a,b,c,d\n: two\nfamily,e,f,g,h\nfamily,i,j,k,l\n",
        'word1,word2,word3,word4\n": one",,,\n"a","b","c","d"\n: two,,,\ne,f,g,h\ni,j,k,l\n',
    ],
)
def test_analogy_files_as_people_save_them(write, text):
    wanted = {"one": [tuple("abcd")], "two": [tuple("efgh"), tuple("ijkl")]}
    assert read_analogies(write(text)) == wanted


def test_a_short_analogy_is_refused_by_line(write):
    with pytest.raises(InputError, match="line 3: expected four words"):
        read_analogies(write("e f g h\ni j k l\nm n o\n"))
    with pytest.raises(InputError, match="line 2: expected four words"):
        read_analogies(write(": first\nm n o\ne f g h\ni j k l\n"))


def test_a_total_row_is_no_pair_and_another_encoding_gets_a_note(write, caplog):
    assert len(read_similarity(write("a,b,1\nc,d,2\nTotal,,3\n"))) == 2
    read_dictionary(write("a;b\nking;k\xf6nig\n".encode("cp1252")))
    assert "line 2: is not UTF-8" in caplog.text


def test_a_list_past_the_limit_is_refused(write):
    with pytest.raises(InputError, match="2,000,000 lines"):
        read_dictionary(write("a b\n" * 2_000_001))


@pytest.mark.parametrize("read", [read_similarity, read_dictionary, read_analogies])
@given(cells=st.lists(st.sampled_from([*'ab1., ;:|"#\t\n\r', "|||", "a,b,1,2\n", "a b 1 2\n"])))
def test_any_text_is_read_or_refused_with_our_error(tmp_path_factory, read, cells):
    path = tmp_path_factory.mktemp("any") / "pairs"
    path.write_text("".join(cells))
    with contextlib.suppress(InputError):
        assert len(read(path)) <= len(cells)


def test_a_lone_cell_among_numbered_rows_is_a_pair_that_is_never_found(write):
    text = "0,a,b\nnote\n1,c,d\n2,e,f\n"
    assert read_dictionary(write(text)) == [("a", "b"), ("", ""), ("c", "d"), ("e", "f")]


def test_integer_ids_are_never_taken_for_row_numbers(write):
    pairs = [("1", "7"), ("2", "5"), ("3", "9")]
    assert read_dictionary(write("1\t7\t1\n2\t5\t1\n3\t9\t1\n")) == pairs
    assert read_dictionary(write(",x,y\n0,1,7\n1,2,5\n2,3,9\n")) == pairs
    rated = [(*pair, rating) for pair, rating in zip(pairs, [4, 2, 3], strict=True)]
    for text in [
        "1 7 4\n2 5 2\n3 9 3\n",
        "item1,item2,rating,sd\n1,7,4,0.5\n2,5,2,0.1\n3,9,3,0.2\n",
        "rating,item1,item2\n4,1,7\n2,2,5\n3,3,9\n",
    ]:
        assert read_similarity(write(text)) == rated


def test_what_the_vocabulary_confirms_is_no_comment_and_no_header(write):
    assert len(read_similarity(write("# note\n#cat dog 1\n#new dog 2\ncat dog 3\n"))) == 3
    assert len(read_similarity(write("#of ratings 0.5\ncat dog 3\n"))) == 1
    assert len(read_similarity(write("#cat dog 1\n#cat sun 2\nit es 3\nsource target 4\n"))) == 4
    assert len(read_similarity(write("it es 3\ncat dog 1\n"))) == 2
    assert read_dictionary(write("it es\ncat katze\n"))[0] == ("it", "es")


@pytest.mark.parametrize(
    ("read", "text", "columns", "first"),
    [
        (read_similarity, "w1,w2,Ann,Bob\ncat,dog,1,2\na,b,3,4\n", "w1, W2,bob", ("cat", "dog", 2)),
        (read_dictionary, "cat,katze,a\ndog,hund,b\nsun,moon,c\n", "3,1", ("a", "cat")),
        (read_dictionary, "1,7,4\n2,5,2\n3,9,3\n", "2,3", ("7", "4")),
    ],
)
def test_two_readings_stop_and_the_user_chooses(write, read, text, columns, first):
    with pytest.raises(InputError, match=r"could be.*with `columns`"):
        read(write(text))
    assert read(write(text), columns)[0] == first
    with pytest.raises(InputError, match="does not match"):
        read(write(text), "1,absent")

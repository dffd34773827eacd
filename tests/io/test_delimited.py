import csv
import io
import logging

import pytest
from corpora import lines_of
from hypothesis import given
from hypothesis import strategies as st

import jaxembed
from jaxembed import InputError
from jaxembed.io import delimited

WORDS = ["red", "hat", "cat", "good", "film"]
TABLE = jaxembed.Embeddings(WORDS, [[n + 1.0, 1.0] for n in range(len(WORDS))])


def read_corpus(path, **settings):
    return lines_of(jaxembed.read_corpus(path, 1, **settings))


@given(
    st.lists(st.lists(st.text('a,;|"\n', max_size=5), min_size=2, max_size=3), max_size=5),
    st.sampled_from(",;|\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_rows_and_line_numbers_survive_a_csv_writer(rows, delimiter, quoting):
    text, expected = io.StringIO(), []
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    for cells in rows:
        expected.append((text.getvalue().count("\n") + 1, cells))
        writer.writerow(cells)
    assert list(delimited.parse_rows(io.StringIO(text.getvalue()), delimiter, "file")) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;0,5\nb;1,5\n", ";"),
        ("a;Hello, Ann\nb;Bye, Bob\n", ";"),
        ('a,"x;y;z"\nb,"u;v;w"\n', ","),
        ("id,items\n1,2;3;4\n2,5;6;7\n", ","),
        ("1,a|b\n2,c|d\n", ","),
        ("sep=|\na,b|c\n", "|"),
        ("one; two\nthree\nfour\n", None),
    ],
)
def test_delimiters_inside_cells_are_not_chosen(text, expected):
    assert delimited.infer_delimiter(text.splitlines(True), "\t;,|", "file") == expected


@pytest.mark.parametrize(
    ("text", "row_count"),
    [
        ("d1,Red hat\nd2,A good film about a cat.\nd3,A red cat.\n", 3),
        ("7,hat cat\n8,a red hat\n", 2),
        ("2020-01-31,hat cat\n2020-02-01,a red hat\n", 2),
        ("ann,red hat\nbob,good film\nann,a cat\n", 3),
        ("Nr,Was denken Sie\n1,red hat\n2,good film\n", 2),
        ("who,review\nann,red hat\nbob,good film\nwho,review\ncy,a cat\n", 3),
        ("comment,red hat\npost,good film\ncomment,a cat\n", 3),
        ("0,1\nann,red hat\nbob,good film\n", 2),
        ("id,text\n1,\n2,text\n3,red hat\n", 3),
    ],
)
def test_embed_gives_one_row_for_each_record(write, text, row_count):
    assert len(jaxembed.embed_documents(TABLE, write(text, "a.csv"))) == row_count


def test_embed_stops_at_a_first_row_that_could_be_either(write):
    path = write("Who,What did you think?\nann,a good film\nbob,a red hat\n", "a.csv")
    with pytest.raises(InputError, match=r"`header=True` or `header=False`. First rows: \['Who'"):
        jaxembed.embed_documents(TABLE, path)
    assert len(jaxembed.embed_documents(TABLE, path, header=True)) == 2
    assert len(jaxembed.embed_documents(TABLE, path, header=False)) == 3


@pytest.mark.parametrize(
    "text",
    [
        "created,remark\nMon Apr 06 22:19:40 PDT 2009,good film\n"
        "Mon Apr 06 22:19:41 PDT 2009,red hat\n",
        "id,review,words\n0,good film,2\n1,red hat,2\n",
        "document,abstract\nthe first report,good film\nthe second report,red hat\n",
        "comment,text\nnot yet checked,good film\nchecked by hand,red hat\n",
        "n,content,story\n1,5,good film\n2,6,red hat\n",
        "user_id,product_id,review\nu1,p1,good film\nu1,p2,red hat\n",
    ],
)
def test_the_text_column_needs_evidence(write, text):
    assert read_corpus(write(text, "a.csv")) == [["good", "film"], ["red", "hat"]]


def test_cell_length_does_not_choose_the_text_column(write):
    path = write("id,address,opinion\n1,12 Long Mill Lane,good film\n", "a.csv")
    with pytest.raises(
        InputError, match=r"several columns.*`text_column`.*opinion \('good film'\)"
    ):
        read_corpus(path)
    assert read_corpus(path, text_column="opinion") == [["good", "film"]]


@pytest.mark.parametrize("separator", "|;,")
def test_items_with_spaces_are_split_at_their_separator(write, separator):
    items = ["organic whole oat milk", "dark rye bread loaf", "loose leaf green tea"]
    baskets = [items, items[1:], items[::-1], items[:2]]
    text = "".join(f'{n},"{separator.join(basket)}"\n' for n, basket in enumerate(baskets))
    assert read_corpus(write("order_id,items\n" + text, "a.csv")) == baskets


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("o1,jam\no1,tea\no2,jam\no2,rye\n", "an event log"),
        ("o1,fig jam\no1,green tea\n" * 4 + "o2,fig jam\n", "an event log"),
        ("session_id,item_id,timestamp\ns1,rye,17\ns1,tea,18\n", "an event log"),
        ("order_id,product_name\n1,oat milk\n1,rye bread\n2,fig jam\n", "an event log"),
        ("1,2,4,881250949\n1,3,5,881250950\n2,1,3,881250951\n", "an event log|an edge list"),
        ("source,target,weight\na,b,1\nb,c,2\n", "an edge list"),
        ("a,b,0.5\nb,c,1.5\nc,a,0.5\n", "an edge list"),
    ],
)
def test_event_logs_and_edge_lists_are_refused_by_name(write, text, kind):
    with pytest.raises(InputError, match=kind) as error:
        read_corpus(write(text, "a.csv"))
    assert "baskets" not in str(error.value)


def test_short_baskets_of_one_size_need_the_option(write):
    path = write("a,b,c\nb,c,a\nc,d,b\n", "a.csv")
    with pytest.raises(InputError, match="`input_format='baskets'`"):
        read_corpus(path)
    assert read_corpus(path, input_format="baskets") == [list("abc"), list("bca"), list("cdb")]


def test_skipped_titles_are_counted(write, caplog):
    caplog.set_level(logging.INFO, "jaxembed")
    read_corpus(write("Export\n\nid,text\n1,red hat\n", "a.csv"))
    assert "skips 2 lines" in caplog.text


def test_header_overrides_the_evidence_in_vectors(write):
    path = write("word,0,1\ncat,0.5,1\n")
    assert jaxembed.load(path).words == ["cat"]
    assert jaxembed.load(path, header=False).words == ["word", "cat"]
    assert jaxembed.load(write("year,1990,2000\ncat,0.5,1\n"), header=True).words == ["cat"]

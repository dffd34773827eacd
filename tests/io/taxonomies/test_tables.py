import pandas as pd
import pytest

from jaxembed import InputError, read_hierarchy

PETS = {"tabby cat": "pet", "dog": "pet", "pet": "animal"}
IDS = {"3": "2", "4": "2", "2": "1"}


def parents(*source):
    taxonomy = read_hierarchy(*source)
    names = taxonomy.names
    return {names[n]: names[up] for n, up in enumerate(taxonomy.parents) if up < len(names)}


@pytest.mark.parametrize(
    "text",
    [
        "tabby cat\tpet\ndog\tpet\npet\tanimal\n",
        "\ufeff# Pets\r\ntabby cat ||| pet\r\n\r\ndog ||| pet\r\npet ||| animal",
        'My pets;\nChild;Parent\n"tabby cat";pet\ndog; pet\npet;animal\nanimal;\n;\n',
        "hypernym,hyponym\npet,tabby cat\npet,dog\nanimal,pet\n",
        "category,subcategory\npet,tabby cat\npet,dog\nanimal,pet\n",
        "class,subClassOf\ntabby cat,pet\ndog,pet\npet,animal\n",
        "id1,id2,weight\ntabby cat,pet,1\ndog,pet,1\npet,animal,1\n",
        "tabby cat,is a,pet\ndog,is a,pet\npet,is a,animal\n",
        "name,note,parent\nanimal,all,NULL\npet,tame,animal\ndog,barks,pet\ntabby cat,purrs,pet\n",
        ",0,1\n0,tabby cat,pet\n1,dog,pet\n2,pet,animal\n",
        'child,note,parent\n"tabby\ncat",,pet\ndog,"a 12"" tail,\n\nbarks\n",pet\npet,x,animal\n',
        "0,1\ntabby cat,pet\ndog,pet\npet,animal\n",
        "animal\t\ntabby cat\tpet\ndog\tpet\npet\tanimal\nTotal\t\n",
        "animal,animal\ntabby cat,pet\ndog,pet\npet,animal\n",
    ],
)
def test_hierarchies_as_people_save_them(write, text):
    assert parents(write(text)) == PETS
    assert len(read_hierarchy(write(text))) == 4


@pytest.mark.parametrize(
    "text",
    [
        "3 2\n4 2\n2 1\n",
        "```csv\n3,2\n4,2\n2,1\n```\n",
        "Knoten,Oben\n3,2\n4,2\n2,1\n",
        "id,name,parent_id\n1,animal,\n2,pet,1.0\n3,cat,2.0\n4,dog,2.0\n",
    ],
)
def test_ids(write, text):
    assert parents(write(text)) == IDS


def test_names_that_look_like_headers_are_nodes_if_they_recur(write):
    assert parents(write("child\tperson\nparent\tperson\n")) == {
        "child": "person",
        "parent": "person",
    }
    assert parents(write("child,parent\nchild,person\n")) == {"child": "person"}
    assert len(read_hierarchy({"child": "person", "parent": "person"})) == 3
    assert parents(write("0 1\n2 1\n")) == {"0": "1", "2": "1"}
    assert parents(write("a\tnull\nnull\tb\n")) == {"a": "null", "null": "b"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Parenting\tCare\nToys\tCare\n", {"Parenting": "Care", "Toys": "Care"}),
        ("manager,employee\nclerk,employee\n", {"manager": "employee", "clerk": "employee"}),
        (
            "Shop Manager\tBoss\nClerk\tShop Manager\n",
            {"Shop Manager": "Boss", "Clerk": "Shop Manager"},
        ),
        ("manager,reports_to\nAnn,Bob\nBob,Di\n", {"Ann": "Bob", "Bob": "Di"}),
        ("manager,employee\nBob,Ann\nDi,Bob\n", {"Ann": "Bob", "Bob": "Di"}),
        ("tool,parent\ntool,\nsaw,tool\n", {"saw": "tool"}),
        ("US,NA\nCA,NA\nFR,EU\nDE,EU\n", {"US": "NA", "CA": "NA", "FR": "EU", "DE": "EU"}),
        ("US,NA\nOhio,US\nFR,EU\n", {"US": "NA", "Ohio": "US", "FR": "EU"}),
        ("US,NA\nCA,NA\n", {"US": "NA", "CA": "NA"}),
        ("pet,NA\ncat,pet\n", {"cat": "pet"}),
        ("1,root\n2,1\n3,1\n", {"1": "root", "2": "1", "3": "1"}),
        ("id,parent_id,name\n1.0,,a\n2.0,1.0,b\n", {"2.0": "1.0"}),
        ("id,parent_id\n1,-1\n2,1\n", {"2": "1"}),
        ("1,NULL\n2,1\n", {"2": "1"}),
        ('"Heroes\tlp\nLow\tlp\n7"\tlp\n', {'"Heroes': "lp", "Low": "lp", '7"': "lp"}),
        ("#1 Hits\tmusic\njazz\tmusic\n", {"#1 Hits": "music", "jazz": "music"}),
        ("Gift Cards\ncat\tpet\ndog\tpet\n", {"cat": "pet", "dog": "pet"}),
        ("Big Cats\nlion\tBig Cats\ntiger\tBig Cats\n", {"lion": "Big Cats", "tiger": "Big Cats"}),
        (
            "Tea\tTea, Coffee\nCoffee\tTea, Coffee\n",
            {"Tea": "Tea, Coffee", "Coffee": "Tea, Coffee"},
        ),
        ("AC/DC\tRock/Pop\nAbba\tRock/Pop\n", {"AC/DC": "Rock/Pop", "Abba": "Rock/Pop"}),
        ("a.n.01 b.n.01\nc.n.01 b.n.01\n", {"a.n.01": "b.n.01", "c.n.01": "b.n.01"}),
        ("a/b/c a/b\na/b a\na/d a\n", {"a/b/c": "a/b", "a/b": "a", "a/d": "a"}),
        ("cat -> pet\ndog -> pet\npet -> animal\n", {"cat": "pet", "dog": "pet", "pet": "animal"}),
    ],
)
def test_names_that_resemble_syntax_are_names(write, text, expected):
    assert parents(write(text)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dog pet\ntabby cat pet\npet animal\n", "line 2: .* if names hold spaces"),
        ("dog,pet\n,pet\npet,animal\n", "line 2"),
        ("a,b,c\nd,b,f\ng,h,c\n", "several columns"),
        ('a,b\n"c,b\nd,b\ne",b\n', "line 2: a quote spans several records"),
        ("1,cat\n2,dog\n3,eel\n4,fox\n", "is not a hierarchy"),
        ("a,b;c\nd,e;f\n", "both commas and semicolons"),
        ("food\n  fruit\n    apple\n  kale\n", "indented outline"),
        ("food:\n  fruit:\n    - apple\n    - pear\n", "YAML"),
        ("digraph G {\na -> b;\n}\n", "is Graphviz"),
        ("((a,b)c,d)e;\n", "is Newick"),
        ("food,fruit\nfruit,apple\nfruit,pear\n", "2 roots but only 1"),
        ("id,name,rank\n1,a,genus\n2,b,species\n3,c,species\n", "several columns"),
        ("Up,Comedy|Kids\nIt,Horror\nBig,Comedy\nUs,Horror|Drama\n", "lists, paths or names"),
        ("cat\ndog\n", "expected 2 columns"),
        ("@prefix ex: <http://example.org/> .\nex:a ex:b ex:c .\n", "is Turtle"),
        ('<?xml version="1.0"?>\n<rdf:RDF>\n', "is XML"),
        ('{"name": "pet", "children": []}\n', "is JSON"),
        ("1\t|\tall\t|\t\t|\tsynonym\t|\n", "line 1: .*nodes.dmp"),
        ("<a> <sameAs> <b> .\n", "no is-a relation.*'sameAs'"),
        ("<a> <broader> <b> .\n<c> <broader>\n", "line 2: is not N-Triples"),
        ("child,parent\n", "no pair|only titles"),
        ('a,b\n"c,b\nd,b\n"e,b\n', "line 2: a quote is not closed"),
        ("a,a\n", "no pair"),
    ],
)
def test_bad_files_name_the_cause(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_hierarchy(write(text))


def test_columns_can_be_chosen(write):
    assert parents(write("2 3\n2 4\n1 2\n"), "2,1") == IDS


def test_pairs_in_memory_that_have_the_parent_first_get_a_warning(caplog):
    read_hierarchy([(leaf, "pet") for leaf in "abc"])
    assert not caplog.text
    read_hierarchy([("pet", leaf) for leaf in "abc"])
    assert "each pair must have the child first" in caplog.text


def test_data_in_memory():
    frame = pd.DataFrame({"parent": [None, 1, 2, 2], "id": [1, 2, 3, 4]})
    for given in (
        frame,
        frame.astype("Int64"),
        frame.to_dict("records"),
        {3: [2], 4: 2, 2: 1, 1: []},
    ):
        assert parents(given) == IDS
    with pytest.raises(InputError, match="two columns"):
        read_hierarchy({"child": ["a", "b"], "parent": ["c", "c"]})

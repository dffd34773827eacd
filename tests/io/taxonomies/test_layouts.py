"""Every export of a random tree must give that tree's closure."""

import csv
import io
import logging
import random

import pandas as pd
import pytest

from jaxembed import InputError, read_hierarchy

SYLLABLES = ["ka", "lo", "mi", "ru", "ze", "bo", "ty", "nu"]
SKOS = "http://www.w3.org/2004/02/skos/core#"


class Tree:
    """Node 0 is the root, and each parent precedes its children."""

    def __init__(self, seed):
        rng = random.Random(seed)
        self.parents = [None, 0, 0, 1, 3, *(rng.randrange(n) for n in range(5, 40))]
        self.nodes = range(len(self.parents))
        words = rng.sample([a + b + c for a in SYLLABLES for b in SYLLABLES for c in SYLLABLES], 80)
        patterns = ["{}", "{}", "{} {}", "{} & {}"]
        self.names = [rng.choice(patterns).format(words.pop(), words.pop()) for _ in self.nodes]
        self.ids = [str(n) for n in rng.sample(range(1, 90), len(self.parents))]
        self.leaves = [n for n in self.nodes if n not in self.parents]

    def get_path(self, node):
        return [node] if node == 0 else [*self.get_path(self.parents[node]), node]

    def join_path(self, node, separator, names=None):
        return separator.join((names or self.names)[n] for n in self.get_path(node))

    def get_parent(self, node, names):
        return "" if node == 0 else names[self.parents[node]]

    def list_pairs(self, names):
        return [(names[n], names[self.parents[n]]) for n in self.nodes[1:]]

    def list_ancestors(self, node):
        return [self.names[n] for n in self.get_path(node)[:-1]][::-1][:2]

    def list_levels(self, nodes):
        depth = max(len(self.get_path(n)) for n in self.nodes)
        return [([self.names[n] for n in self.get_path(n)] + [""] * depth)[:depth] for n in nodes]


def format_csv(rows, header="", delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([header.split(",")] * bool(header) + list(rows))
    return text.getvalue()


def format_obo(tree):
    stanzas = [
        f"[Term]\nid: {tree.ids[n]}\nname: {tree.names[n]}\n"
        + (f'is_a: {tree.get_parent(n, tree.ids)} {{source="x"}} ! comment\n' if n else "")
        + f"relationship: part_of {tree.ids[-1]}\n"
        for n in tree.nodes
    ]
    extras = "[Term]\nid: old\nis_obsolete: true\n", "[Typedef]\nid: part_of\nis_a: overlaps\n"
    return "\n".join(["format-version: 1.2\n", *stanzas, *extras])


def format_ntriples(tree):
    lines = [
        f"<{child}> <{SKOS}broader> <{parent}> ."
        if n % 2
        else f"<{parent}> <{SKOS}narrower> <{child}> ."
        for n, (child, parent) in enumerate(tree.list_pairs(tree.ids))
    ]
    others = f'<{SKOS}prefLabel> "a > b."@en .', f"<{SKOS}related> <x> .", f"<{SKOS}broader> _:b1 ."
    return "\n".join([*lines, *(f"<{tree.ids[1]}> {other}" for other in others)])


def format_triples(tree, order, header=""):
    rows = [(child, "is_a", parent) for child, parent in tree.list_pairs(tree.names)]
    rows += [(tree.names[0], "part_of", tree.names[4]), (tree.names[2], "antonym", tree.names[1])]
    return format_csv(([row[i] for i in order] for row in rows), header, "\t")


# Each export gives the file's text, and the attribute of the tree that names the nodes.
NAMED_EXPORTS = {
    "arrows": lambda t: "\n".join(t.join_path(n, " > ") for n in t.nodes),
    "arrows of leaves": lambda t: "\n".join(t.join_path(n, " > ") for n in t.leaves),
    "arrows with ids": lambda t: "\n".join(f"{n} - {t.join_path(n, ' > ')}" for n in t.nodes),
    "slashes": lambda t: "path\n" + "\n".join("/" + t.join_path(n, "/") for n in t.nodes),
    "slashes of leaves": lambda t: "\n".join(t.join_path(n, "/") for n in t.leaves),
    "semicolons": lambda t: "\n".join(t.join_path(n, ";") for n in t.nodes),
    "semicolons of leaves": lambda t: "\n".join(t.join_path(n, ";") for n in t.leaves),
    "id and path": lambda t: format_csv(
        ((t.ids[n], t.join_path(n, "|")) for n in t.nodes), "id,path"
    ),
    "id and leaf's path": lambda t: format_csv((t.ids[n], t.join_path(n, "::")) for n in t.leaves),
    "name and path": lambda t: format_csv(
        ((t.names[n], t.join_path(n, " > ")) for n in t.nodes), "name,breadcrumb"
    ),
    "path and count": lambda t: format_csv((t.join_path(n, " > "), n) for n in t.leaves),
    "lineages": lambda t: format_csv(
        ((t.names[n], t.join_path(t.parents[n], "; ") + "; s__") for n in t.leaves),
        "Feature ID,Taxon",
        "\t",
    ),
    "tree numbers": lambda t: format_csv(
        ((t.names[n], t.join_path(n, ".", t.ids)) for n in t.nodes), "", ";"
    ),
    "outline": lambda t: format_csv(
        ((t.join_path(n, ".", t.ids), t.names[n]) for n in t.nodes), "WBS,Task"
    ),
    "materialized path": lambda t: format_csv(
        ((t.ids[n], t.names[n], f"/{t.join_path(n, '/', t.ids)}/") for n in t.nodes), "id,name,path"
    ),
    "levels": lambda t: format_csv(t.list_levels(t.nodes)),
    "levels of leaves": lambda t: format_csv(
        rows := t.list_levels(t.leaves), ",".join(f"Level {n}" for n, _ in enumerate(rows[0]))
    ),
    "comma lists": lambda t: format_csv(
        ((t.names[n], ", ".join(t.list_ancestors(n))) for n in t.nodes), "id,subTypeOf"
    ),
    "bar lists": lambda t: format_csv(
        ((t.names[n], "|".join(t.list_ancestors(n))) for n in t.nodes), "", "\t"
    ),
    "Python lists": lambda t: format_csv(
        ((t.names[n], t.list_ancestors(n)) for n in t.nodes), "term,parents"
    ),
    "parent columns": lambda t: format_csv(
        ([t.names[n], *t.list_ancestors(n)] for n in t.nodes), "name,parent1,parent2"
    ),
    "names and ids": lambda t: format_csv(
        ((t.ids[n], t.names[n], t.get_parent(n, t.ids), t.get_parent(n, t.names)) for n in t.nodes),
        "id,name,parent_id,parent_name",
    ),
    "child lists": lambda t: format_csv(
        ((t.names[n], "|".join(t.names[c] for c in t.nodes if t.parents[c] == n)) for n in t.nodes),
        "name,children",
    ),
    "parent's path": lambda t: format_csv(
        ((t.names[n], t.join_path(t.parents[n], " > ") if n else "") for n in t.nodes),
        "name,parent",
    ),
    "triples": lambda t: format_triples(t, [0, 1, 2]),
    "relation last": lambda t: format_triples(t, [0, 2, 1], "head,tail,relation"),
    "hyponyms": lambda t: format_csv((p, "_hyponym", c) for c, p in t.list_pairs(t.names)),
    "concatenated": lambda t: "".join(
        format_csv(t.list_pairs(t.names)[i::2], "child,parent") for i in (0, 1)
    ),
}
NUMBERED_EXPORTS = {
    "OBO": format_obo,
    "N-Triples": format_ntriples,
    "NCBI": lambda t: "".join(
        f"{t.ids[n]}\t|\t{t.get_parent(n, t.ids) or t.ids[0]}\t|\tno rank\t|\n" for n in t.nodes
    ),
    "counts": lambda t: format_csv(
        ((n + 1, t.ids[n], t.get_parent(n, t.ids), t.parents.count(n)) for n in t.nodes),
        "sort_order,id,parent_id,child_count",
    ),
    "two headers": lambda t: (
        "Keys,,Names\n"
        + format_csv(
            ((t.ids[n], t.get_parent(n, t.ids), t.names[n]) for n in t.nodes),
            "Unique ID,Parent,Name",
        )
    ),
    "weights": lambda t: format_csv(((*pair, 1) for pair in t.list_pairs(t.ids)), "", " "),
}


def get_closure(taxonomy):
    names = taxonomy.names
    return {name: {names[a] for a in taxonomy.ancestors_of(n)} for n, name in enumerate(names)}


@pytest.mark.parametrize("export", NAMED_EXPORTS | NUMBERED_EXPORTS)
def test_every_export_gives_the_tree(write, caplog, export):
    caplog.set_level(logging.WARNING, "jaxembed")
    for tree in map(Tree, range(12)):
        names = tree.names if export in NAMED_EXPORTS else tree.ids
        expected = {names[n]: {names[a] for a in tree.get_path(n)[:-1]} for n in tree.nodes}
        text = (NAMED_EXPORTS | NUMBERED_EXPORTS)[export](tree)
        assert get_closure(read_hierarchy(write(text))) == expected
    assert not caplog.text


def test_a_name_under_two_paths_is_two_nodes(write):
    text = "Men > Shoes > Boots\nMen > Hats\nWomen > Shoes > Pumps\nWomen > Bags\n"
    closure = get_closure(read_hierarchy(write(text)))
    assert closure["Boots"] == {"Men", "Men > Shoes"}
    assert closure["Pumps"] == {"Women", "Women > Shoes"}


@pytest.mark.parametrize(("separator", "delimiter"), [(" > ", ", "), ("/", "|")])
def test_a_cell_may_list_several_paths(write, separator, delimiter):
    cells = ["A>B>C+S>T", "A>B>C", "A>D+S>T", "A>D", "S>U"]
    cells = [cell.replace(">", separator).replace("+", delimiter) for cell in cells]
    closure = get_closure(
        read_hierarchy(write(format_csv(zip("pqrst", cells, strict=True), "name,categories")))
    )
    assert (closure["p"], closure["q"]) == (set("ABCST"), set("ABC"))


def test_skipped_relations_are_counted(write, caplog):
    caplog.set_level(logging.INFO, "jaxembed")
    read_hierarchy(write(format_triples(Tree(0), [0, 1, 2])))
    assert "skips 2 rows" in caplog.text
    assert "'part_of', 'antonym'" in caplog.text


@pytest.mark.parametrize(
    ("text", "advice", "node", "ancestors"),
    [
        ("Art\tGattung\ncat\tpet\ndog\tpet\n", {"header": False}, "Art", {"Gattung"}),
        ("Art\tGattung\ncat\tpet\ndog\tpet\n", {"header": True}, "Art", None),
        ("Katalog\na > b\na > c\na > b > d\n", {"header": True}, "Katalog", None),
        ("pet,cat\npet,dog\npet,eel\npet,fox\n", {"columns": "2,1"}, "cat", {"pet"}),
        ("pet,cat\npet,dog\npet,eel\npet,fox\n", {"columns": "1,2"}, "cat", set()),
        (
            "dog,pet,mammal\ncat,pet\npet,all\nmammal,all\n",
            {"layout": "lists"},
            "dog",
            {"pet", "mammal", "all"},
        ),
        (
            "dog,pet,mammal\ncat,pet\npet,all\nmammal,all\n",
            {"columns": "1,2"},
            "dog",
            {"pet", "all"},
        ),
        ("a,b,c\nd,b,f\ng,h,c\n", {"layout": "paths"}, "f", {"d", "d > b"}),
        ("p,a|b\nq,b|c\nr,a|c\ns,a|b\n", {"layout": "lists"}, "q", {"b", "c"}),
        ("p,a|b\nq,b|c\nr,a|c\ns,a|b\n", {"layout": "pairs"}, "q", {"b|c"}),
        ("p,a|b\nq,b|c\nr,a|c\ns,a|b\n", {"layout": "paths"}, "p", {"a", "a|b"}),
        ("p,is_a,a\np,is_a,b\np,is_a,c\n", {"columns": "3,1"}, "a", {"p"}),
        ("a,hyponym,p\nb,hyponym,p\nc,hyponym,p\n", {"columns": "1,3"}, "a", {"p"}),
        ("a,near,b\nb,near,c\nc,in,d\ne,in,d\n", {"columns": "1,3"}, "c", {"d"}),
    ],
)
def test_an_ambiguous_file_is_refused_with_advice_that_works(write, text, advice, node, ancestors):
    ((name, value),) = advice.items()
    with pytest.raises(InputError, match="First rows: \\[") as error:
        read_hierarchy(write(text))
    assert f"`{name}={value!r}`" in str(error.value)
    assert get_closure(read_hierarchy(write(text), **advice)).get(node) == ancestors


def test_a_frame_is_read_like_its_file():
    frame = pd.DataFrame({"n": [5, 6, 7], "term": list("abc"), "parents": [[], ["a"], ["a", "b"]]})
    assert get_closure(read_hierarchy(frame)) == {"a": set(), "b": {"a"}, "c": {"a", "b"}}

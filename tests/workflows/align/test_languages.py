import dataclasses
import json

import jax
import numpy as np
import pytest
import safetensors.numpy
from corpora import hyperboloid_error, hyperboloid_points, rotation, two_languages, unit

import jaxembed
from jaxembed import AlignOptions, Embeddings, InputError, align, load, lorentz, rcsls
from jaxembed.cli import main

EN, DE, PAIRS = two_languages()
TRAINING, TEST = PAIRS[:300], PAIRS[300:]
CCA = AlignOptions(method="cca")


@pytest.mark.parametrize("keep_target", [False, True])
@pytest.mark.parametrize("method", ["auto", "cca", "procrustes", "rcsls"])
def test_each_method_translates_and_its_saved_map_reproduces_it(tmp_path, method, keep_target):
    options = AlignOptions(method=method, keep_target=keep_target)
    result = align(EN, DE, TRAINING, options, test_pairs=TEST, output=tmp_path / "out")
    assert result.report.test.precision[1] > 0.95
    assert result.report.held_out_precision > 0.9 > 0.05 > result.report.held_out.chance
    for side, table in [("source", EN), ("target", DE)]:
        written = load(tmp_path / f"out.{side}.vec")
        again = jaxembed.apply(tmp_path / "out.map.safetensors", table, side=side)
        assert written.words == table.words
        assert written.vectors.tobytes() == again.vectors.tobytes()
    assert np.array_equal(result.target.vectors, DE.vectors) == keep_target


def test_rcsls_lowers_its_loss_on_the_training_pairs():
    en, de, pairs = two_languages(noise=0.6)

    def loss(**options):
        x, y = (t.vectors for t in align(en, de, pairs[:300], AlignOptions(ratio=1, **options))[:2])
        return jaxembed.rcsls.loss(x[:300], y[:300], x, y)

    assert loss(method="rcsls") < loss(method="cca") - 1e-3


def test_refinement_steps_against_the_gradient_of_the_rcsls_loss():
    x, y = (np.float32(unit(t.vectors[:90])) for t in two_languages(noise=0.5)[:2])
    same = jaxembed.Projection(np.eye(12, dtype="f"), np.zeros(12, "f"))
    maps, pairs = jaxembed.alignment.Maps(same, same), np.arange(40).repeat(2).reshape(-1, 2)

    def loss(maps):
        a, b = (
            jaxembed.geometry.unit(r @ m.matrix + m.offset)
            for m, r in zip(maps, (x, y), strict=True)
        )
        return rcsls.loss(a[:40], b[:40], a, b)

    better, moments = rcsls.refine(maps, rcsls.no_moments(maps), x, y, pairs, np.float32([1e-3]))
    for found, wanted in zip(
        *map(jax.tree.leaves, (moments.mean, jax.grad(loss)(maps))), strict=True
    ):
        np.testing.assert_allclose(2 * found, wanted, atol=1e-5)
    assert loss(better) < loss(maps)


def clusters(factors=0):
    """Two languages with no spelling in common, of which one is a noisy rotation of the other."""
    generator = np.random.default_rng(0)
    x = generator.normal(size=(30, 16))[generator.integers(30, size=600) ** 2 // 30]
    x = (x + generator.normal(size=x.shape) / 2) / 5
    y = (x + generator.normal(size=x.shape) / 50) @ rotation(16)
    order = generator.permutation(600)
    tables = Embeddings(EN.words, x), Embeddings(DE.words, y).select(order)
    settings = {"input_model": "tangent", "model": "hyperboloid"} if factors else {}
    return [jaxembed.convert(table, **settings) for table in tables]


@pytest.mark.parametrize("factors", [0, 1])
def test_the_vectors_alone_align_two_languages(factors):
    report = align(*clusters(factors), test_pairs=TEST).report
    assert report.test.precision[1] > 0.95
    assert (report.held_out, report.search.succeeded, report.search.agreeing) == (None, True, 2)
    assert "leads wrong rotations by" in str(report)


def test_misleading_spellings_give_way_to_the_vectors():
    en, de = clusters()
    result = align(en, Embeddings(EN.words, de.vectors), method="procrustes")
    nearest = (result.source.vectors @ result.target.vectors.T).argmax(axis=1)
    assert np.mean(np.array(de.words)[nearest] == DE.words) > 0.95


def test_a_search_that_fails_exits_with_1(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    jaxembed.save(clusters()[0], "a.vec")
    jaxembed.save(Embeddings(DE.words, np.random.default_rng(1).normal(size=(600, 16))), "b.vec")
    assert main(["align", "--source=a.vec", "--target=b.vec", "--output=out", "--starts=2"]) == 1
    assert "the alignment failed: the best of 2 starts" in capsys.readouterr().err
    with pytest.raises(InputError, match="99 words are too few"):
        align("a.vec", "b.vec", limit=99)


def test_a_planted_rotation_is_recovered():
    turned = dataclasses.replace(DE, vectors=EN.vectors @ rotation(12))
    result = align(EN, turned, TRAINING, AlignOptions(method="procrustes", keep_target=True))
    np.testing.assert_allclose(result.source.vectors, unit(turned.vectors), atol=1e-5)


def test_self_learning_grows_a_small_dictionary():
    alone = align(EN, DE, PAIRS[:10], CCA, force=True, test_pairs=TEST).report
    grown = align(EN, DE, PAIRS[:10], test_pairs=TEST).report
    assert alone.test.precision[1] < 0.9
    assert grown.test.precision[1] > 0.98
    assert grown.learned > 500


def test_words_spelt_alike_stand_in_for_a_dictionary():
    shared = Embeddings(EN.words[:40] + EN.words[40:50][::-1] + DE.words[50:], DE.vectors)
    report = align(EN, shared, test_pairs=TEST).report
    assert (report.used, report.test.precision[1] > 0.98) == (50, True)


@pytest.mark.parametrize("factors", [1, 2])
def test_hyperbolic_spaces_are_aligned_by_an_isometry(factors):
    x = hyperboloid_points(600, 8, factors).reshape(600, factors, -1)
    centre = lorentz.from_tangent(np.full(x.shape[-1] - 1, 0.4, np.float32))
    origin = lorentz.origin(len(centre))
    y = lorentz.exp(centre, lorentz.transport(origin, centre, lorentz.log(origin, x)))[:, ::-1]
    source, target = (
        Embeddings(table.words, points.reshape(600, 8), "lorentz", factors)
        for table, points in [(EN, x), (DE, y)]
    )
    result = align(source, target, TRAINING)
    np.testing.assert_allclose(result.source.vectors, target.vectors, atol=1e-3)
    assert hyperboloid_error(result.source.vectors, factors) < 4e-7
    assert result.target is target
    with pytest.raises(InputError, match="aligned by an isometry"):
        align(source, target, TRAINING, CCA)
    with pytest.raises(InputError, match="no isometry"):
        align(source, DE, TRAINING)


def test_unequal_widths_and_zero_rows():
    vectors = np.hstack([EN.vectors, np.random.default_rng(1).normal(size=(600, 3))])
    vectors[1] = 0
    result = align(Embeddings(EN.words, vectors), DE, TRAINING, CCA.replace(ratio=0.5))
    assert (result.source.width, result.target.width, result.report.dropped) == (6, 6, 1)
    assert not result.source.vectors[1].any()


@pytest.mark.parametrize(
    ("pairs", "options", "cause"),
    [
        ([(b, a) for a, b in TRAINING], CCA, "0 of 300 pairs match, but 300 would"),
        ([("x", "y")], CCA, "none of its 1 pairs"),
        (TRAINING[:1], CCA, "only 1 pairs"),
        (None, CCA.replace(starts=0), "only 0 words are spelt alike"),
        (TRAINING[:20], CCA.replace(ridge=0), "needs at least 25 pairs"),
        (["en0"], CCA, "must be a pair"),
    ],
)
def test_bad_dictionaries_name_the_cause_and_write_nothing(tmp_path, pairs, options, cause):
    with pytest.raises(InputError, match=cause):
        align(EN, DE, pairs, options, output=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_version_1_of_the_map_format_still_opens(write):
    shared = {"geometry": "euclidean", "factors": 1, "width": 2}
    entry = {"kind": "map", "version": 1, "shared": shared, "sides": ["source", "target"]}
    tensors = {"source.matrix": np.float32([[0, 3], [1, 0]]), "source.offset": np.float32([4, 0])}
    path = write(safetensors.numpy.save(tensors, {"jaxembed": json.dumps(entry)}), "m.safetensors")
    assert jaxembed.apply(path, Embeddings(["a"], [[9, 0]]))["a"] == pytest.approx([0.8, 0.6])
    with pytest.raises(InputError, match="takes euclidean rows of 2, not euclidean rows of 12"):
        jaxembed.apply(path, EN)


def test_commands_from_two_sources_to_a_translation(tmp_path, monkeypatch, write, capsys):
    monkeypatch.chdir(tmp_path)
    french = Embeddings([f"fr{n}" for n in range(600)], EN.vectors @ rotation(12, seed=5))
    for name, table in [("en.vec", EN), ("fr.bin", french), ("de.vec", DE)]:
        jaxembed.save(table, name)
    write("source,target\n" + "".join(f"EN{n},de{n}\n" for n in range(300)) + "a b,c\n", "en.csv")
    write("".join(f"fr{n} ||| de{n}\n" for n in range(300)), "fr.txt")
    write("en299\tde299\nen400\tde400\nen400\tde1\nnone\tde2\n", "test.tsv")
    command = (
        "align --source en.vec --source fr.bin --target de.vec --dictionary en.csv --dictionary "
        "fr.txt --test_dictionary test.tsv --test_dictionary fr.txt --output out --method cca"
    )
    assert main(command.split()) == 0
    printed = capsys.readouterr().out
    assert "300 used, 1 dropped" in printed
    assert "2 of 3 covered, 1 trained on" in printed
    assert np.array_equal(load("out.target.vec").vectors, DE.vectors)
    apply = "apply --map out.map.safetensors --side source2 --input fr.bin --output again.vec"
    assert main(apply.split()) == 0
    assert (tmp_path / "again.vec").read_bytes() == (tmp_path / "out.source2.vec").read_bytes()
    translate = "translate --source again.vec --target out.source1.vec --top 1 --json fr500 zzz"
    assert main(translate.split()) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["fr500"][0]["word"], found["zzz"]) == ("en500", [])


GENERATOR = np.random.default_rng(3)
JUNK = {
    "noise": (Embeddings(DE.words, GENERATOR.normal(size=(600, 12))), TRAINING),
    "shuffled": (DE, list(zip(EN.words[:300], GENERATOR.permutation(DE.words[:300]), strict=True))),
    "few shuffled": (DE, list(zip(EN.words[:25], DE.words[25:50], strict=True))),
    "no dictionary": (Embeddings(EN.words, GENERATOR.normal(size=(600, 12))), None),
}


@pytest.mark.parametrize("method", ["auto", "cca", "procrustes", "rcsls"])
@pytest.mark.parametrize("junk", JUNK)
def test_junk_fails_and_writes_nothing(tmp_path, junk, method):
    with pytest.raises(InputError, match=r"alignment failed.*by chance.*`force=True`"):
        align(EN, *JUNK[junk], method=method, output=tmp_path / "out", starts=2)
    assert not list(tmp_path.iterdir())


def test_hyperbolic_junk_fails_too_unless_forced(caplog):
    x, y = (
        Embeddings(t.words, hyperboloid_points(600, 8, seed=n), "lorentz")
        for n, t in enumerate([EN, DE])
    )
    with pytest.raises(InputError, match="alignment failed"):
        align(x, y, TRAINING, method="procrustes")
    assert not align(x, y, TRAINING, method="procrustes", force=True).report.held_out.beats_chance
    assert "alignment failed" in caplog.text


def test_the_originals_scripts_only_warn(caplog):
    assert len(jaxembed.project_vectors(EN, *JUNK["noise"], 0.5).first) == 600
    assert "alignment failed" in caplog.text


@pytest.mark.parametrize("method", ["cca", "procrustes"])
def test_a_weak_alignment_and_one_from_few_pairs_pass(method):
    weak = align(*two_languages(noise=1.6), method=method).report.held_out
    assert 0.02 < weak.precision < 0.2
    assert align(EN, DE, PAIRS[:25], method=method).report.held_out.words == 25


def test_a_map_knows_its_sides(tmp_path):
    align(EN, DE, TRAINING, CCA, output=tmp_path / "o")
    saved, other = tmp_path / "o.map.safetensors", Embeddings(EN.words, EN.vectors[::-1])
    with pytest.raises(InputError, match="are those of target; add `side='target'`"):
        jaxembed.apply(saved, DE.head(3))
    with pytest.raises(InputError, match="differ from those that were fitted"):
        jaxembed.apply(saved, other)
    assert len(jaxembed.apply(saved, other, force=True)) == 600
    assert len(jaxembed.apply(saved, Embeddings(EN.words, 3 * EN.vectors.round(2)))) == 600


@pytest.mark.parametrize(("width", "alike"), [(32, False), (4, True)])
def test_translate_notices_spaces_that_were_never_aligned(width, alike):
    en, de, pairs = two_languages(width=width)
    de, pairs = (Embeddings(en.words, de.vectors), None) if alike else (de, pairs)
    with pytest.raises(InputError, match="never to have been aligned"):
        jaxembed.translate(en, de, "en1")
    assert jaxembed.translate(en, de, "en1", force=True)["en1"]
    assert jaxembed.translate(*align(en, de, pairs, CCA)[:2], "en1")["en1"]

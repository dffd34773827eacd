import itertools
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from corpora import hyperboloid_points, two_languages

import jaxembed
from jaxembed import AlignOptions, Embeddings, InputError, PlotOptions, lorentz, reduction


def distances(points):
    return np.asarray(lorentz.distance(points[:, None], points))


def test_points_on_a_hyperbolic_plane_keep_their_distances():
    plane = hyperboloid_points(20, 3, spread=2)
    found = distances(lorentz.from_ball(reduction.to_disc(distances(plane))))
    np.testing.assert_allclose(found, distances(plane), atol=0.01)


def test_other_points_keep_them_better_than_by_principal_components():
    points = hyperboloid_points(20, 9, spread=1)
    ours = lorentz.from_ball(reduction.to_disc(distances(points)))
    flat = lorentz.from_tangent(reduction.to_plane(lorentz.to_tangent(points)))
    errors = [np.abs(distances(x) - distances(points)).mean() for x in (ours, flat)]
    assert errors[0] < 0.7 * errors[1]


def test_labels_are_drawn_as_typed_inside_the_figure_and_apart(tmp_path):
    odd = ["$x$", r"$\frac$", "<b>&-->", "_a", "bell\a", "\udcff"]
    points = hyperboloid_points(40, 5)
    points[:8] = points[0]  # A pile.
    table = Embeddings([*odd, *(f"word{n}" for n in range(34))], points, "lorentz")
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure = jaxembed.plot_words(
            table, [*odd, "word9"], tmp_path / "p.svg", PlotOptions(top=12)
        )
    texts = {node.text for node in ElementTree.parse(tmp_path / "p.svg").iterfind(".//{*}text")}
    assert texts > {*odd[:4], r"bell\x07", r"\udcff"}
    boxes = [
        text.get_window_extent(figure.canvas.get_renderer(), figure.dpi)
        for text in figure.axes[0].texts
    ]
    assert len(boxes) > 15
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


@pytest.mark.parametrize("geometry", ["lorentz", "euclidean"])
def test_one_word_alone_is_a_picture(tmp_path, geometry):
    table = Embeddings(["a"], hyperboloid_points(1, 2), geometry)
    figure = jaxembed.plot_words(table, "a", tmp_path / "p.PNG")
    assert (tmp_path / "p.PNG").read_bytes().startswith(b"\x89PNG")
    assert np.isfinite(figure.axes[0].texts[0].get_position()).all()


def test_two_languages_and_their_correlations(tmp_path):
    result = jaxembed.align(*two_languages(), AlignOptions(method="cca"), output=tmp_path / "o")
    figure = jaxembed.plot_words(result[:2], ["en1", "de7"], options=PlotOptions(top=1))
    assert {text.get_text() for text in figure.axes[0].texts} > {"en1", "de1", "en7", "de7"}
    (line,) = jaxembed.plot_correlations(tmp_path / "o.map.safetensors").axes[0].lines
    np.testing.assert_array_equal(line.get_ydata(), result.report.correlations)
    with pytest.raises(InputError, match="not one space"):
        jaxembed.plot_words([result.source, Embeddings(["x"], [[1]])], "en1")


def test_unaligned_tables_are_refused_unless_forced(tmp_path):
    english, german, _ = two_languages(width=32)
    with pytest.raises(InputError, match=r"table 1 and table 3 seem never.*`force=True`"):
        jaxembed.plot_words([english, english, german], "en1", tmp_path / "p.png")
    assert not list(tmp_path.iterdir())
    (axes,) = jaxembed.plot_words([english, german], "en1", top=1, force=True).axes
    assert len(axes.texts) == 3


def test_loss_curves_are_read_back_and_a_wrong_suffix_is_refused(write):
    log = write("epoch\tloss\n0.5\t3\n1\t2.5\n", "_$run$.tsv")
    (axes,) = jaxembed.plot_loss(log).axes
    assert axes.lines[0].get_xydata().tolist() == [[0.5, 3], [1, 2.5]]
    assert axes.get_legend().texts[0].get_text().endswith("_$run$.tsv")
    with pytest.raises(InputError, match=r"\.png or \.svg"):
        jaxembed.plot_loss(log, log.with_suffix(".jpg"))


def test_words_near_the_origin_still_fill_the_disc():
    table = Embeddings(list("abcdef"), hyperboloid_points(6, 3, spread=0.05), "lorentz")
    (axes,) = jaxembed.plot_words(table, "a", top=5).axes
    drawn = np.concatenate([line.get_xydata() for line in axes.lines[1:]])
    assert distances(lorentz.from_ball(np.float32(drawn))).max() == pytest.approx(3, rel=0.1)

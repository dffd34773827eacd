"""Draws figures with matplotlib, and writes them as PNG or SVG."""

import contextlib
import io
import itertools
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxembed.errors import InputError
from jaxembed.host.printing import printable
from jaxembed.io import files, outputs

_log = logging.getLogger(__name__)

_SUFFIXES = ".png", ".svg"
# Words stay text rather than formulas, and equal figures give equal bytes.
_STYLE = {"text.parse_math": False, "text.usetex": False, "svg.hashsalt": "jaxembed"}
_MARKERS = "o^sDv"
_LONGEST_LABEL = 40
# A label tries these distances from its point, in points, in each of 12 directions.
_LABEL_GAPS = 4, 9, 16, 25, 36, 50, 70, 95, 125
_LEAF_FONT, _LEAST_DISC = 7, 200  # In points, as is the disc's radius.
_BACKING = {"facecolor": "white", "edgecolor": "none", "alpha": 0.7, "pad": 0}
_LINK_STYLES: dict[str, dict[str, Any]] = {
    "parent": {"linewidth": 0.7, "alpha": 0.6},
    "further parent": {"linewidth": 0.7, "linestyle": "--", "color": "0.4"},
    "missed": {"linewidth": 2, "color": "black"},
}


class Mark(NamedTuple):
    """A word to draw: `group` picks its colour and `table` its marker."""

    word: str
    group: int
    table: int
    chosen: bool


class Link(NamedTuple):
    """A line from a parent to a child: `group` picks its colour, unless its `kind` has one."""

    curve: Float[np.ndarray, "points 2"]
    group: int
    kind: str


def check_output(path: files.PathLike | None, inputs: Sequence[object]) -> None:
    """Refuses, before any work, a picture that could not be drawn or saved."""
    if path is not None and files.suffix(path) not in _SUFFIXES:
        raise InputError(f"{path}: the suffix names the format; use {' or '.join(_SUFFIXES)}")
    outputs.check_paths(files.paths_among(path), inputs)
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise InputError("plots need matplotlib; install the extra jaxembed[plot]") from error


def words(
    marks: Sequence[Mark],
    points: Float[np.ndarray, "marks 2"],
    names: Sequence[str],
    path: files.PathLike | None,
    *,
    disc: bool,
) -> Any:
    """Draws labelled points, inside the unit circle if `disc`. `names` are the tables'."""
    with _figure(path, size=(1 + max(7, len(marks) ** 0.5),) * 2) as axes:
        axes.set_aspect("equal")
        axes.set_axis_off()
        axes.margins(0.02 if disc else 0.15)
        if disc:
            angles = np.linspace(0, 2 * np.pi, 361)
            axes.plot(np.cos(angles), np.sin(angles), color="0.6", linewidth=1)
        for mark, point in zip(marks, points, strict=True):
            size = 7 if mark.chosen else 4
            axes.plot(*point, _marker(mark.table), color=_color(mark), markersize=size)
        if len(names) > 1:
            keys = [axes.plot([], [], _marker(n), color="0.3")[0] for n in range(len(names))]
            axes.figure.legend(keys, map(printable, names), loc="outside upper left", frameon=False)
        _label(axes, marks, points)
    return axes.figure


def tree(
    marks: Sequence[Mark],
    points: Float[np.ndarray, "marks 2"],
    links: Sequence[Link],
    path: files.PathLike | None,
) -> Any:
    """Draws a hierarchy. Chosen marks are inner nodes; the others are named around the rim."""
    from matplotlib.collections import LineCollection

    inner = np.array([mark.chosen for mark in marks])
    radius = max(_LEAST_DISC, 1.15 * _LEAF_FONT * np.sum(~inner) / (2 * np.pi))
    reach = radius + 0.7 * _LEAF_FONT * (2 + max(len(_shortened(mark.word)) for mark in marks))
    with _figure(path, size=(2 * reach / 72,) * 2, layout=None) as axes:
        axes.set(
            position=(0, 0, 1, 1), xlim=(limits := (-reach / radius, reach / radius)), ylim=limits
        )
        axes.set_axis_off()
        for kind, style in _LINK_STYLES.items():
            if own := [link for link in links if link.kind == kind]:
                style = {"color": [_color(link) for link in own]} | style
                drawn = axes.add_collection(LineCollection([link.curve for link in own], **style))
                drawn.set_label(kind if kind != "parent" else None)
        if any(link.kind != "parent" for link in links):
            axes.legend(loc="upper left", frameon=False)
        axes.scatter(*points.T, s=np.where(inner, 12, 3), c=list(map(_color, marks)))
        inside = list(itertools.compress(marks, inner))
        _label(axes, [mark._replace(chosen=False) for mark in inside], points[inner], in_disc=True)
        for mark, (x, y) in zip(itertools.compress(marks, ~inner), points[~inner], strict=True):
            turn = np.degrees(np.arctan2(y, x)) + 180 * (x < 0)
            where = {
                "rotation": turn,
                "rotation_mode": "anchor",
                "ha": "right" if x < 0 else "left",
            }
            outside = np.array([x, y]) * (1 + 3 / radius)
            font = {"size": _LEAF_FONT, "color": _color(mark), "va": "center"}
            axes.text(*outside, _shortened(mark.word), **font, **where)
    return axes.figure


def lines(
    curves: Mapping[str, Float[np.ndarray, "points 2"]],
    labels: tuple[str, str],
    path: files.PathLike | None,
) -> Any:
    """Draws named curves. `labels` are the two axes'."""
    with _figure(path, size=(7, 4.5)) as axes:
        drawn = [axes.plot(*c.T, marker="." if len(c) < 50 else "")[0] for c in curves.values()]
        axes.set(xlabel=labels[0], ylabel=labels[1])
        axes.grid(alpha=0.3)
        axes.legend(drawn, map(printable, curves), frameon=False)
    return axes.figure


@contextlib.contextmanager
def _figure(
    path: files.PathLike | None, size: tuple[float, ...], layout: Any = "constrained"
) -> Iterator[Any]:
    """Gives axes to draw on, and saves them. Without pyplot, it needs no display."""
    import matplotlib
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    style: Any = _STYLE
    with matplotlib.rc_context(style), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure = Figure((size[0], size[1]), dpi=130, layout=layout)
        FigureCanvasAgg(figure)
        yield figure.add_subplot()
        if path is not None:
            image = io.BytesIO()
            figure.savefig(image, format=files.suffix(path)[1:], metadata={"Date": None})
            outputs.write_files({path: lambda file: file.write(image.getvalue())})
    if any("missing from" in str(warning.message) for warning in caught):
        _log.warning("the font lacks some letters; set font.family in your matplotlibrc")


def _label(
    axes: Any, marks: Sequence[Mark], points: Float[np.ndarray, "marks 2"], *, in_disc: bool = False
) -> None:
    """Puts each label in the nearest free place, chosen words first.

    With `in_disc`, labels keep inside the unit circle, and cover the lines behind them.
    """
    figure = axes.figure
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    pixel, anchors = figure.dpi / 72, axes.transData.transform(points)
    taken = np.hstack([anchors - 3 * pixel, anchors + 3 * pixel])
    turns = np.exp(2j * np.pi * np.array([0, 6, 3, 9, 1, 5, 7, 11, 2, 4, 8, 10]) / 12)
    tries = list(itertools.product(_LABEL_GAPS, turns))
    gaps = np.array([[gap] for gap, _ in tries]) * pixel
    ways = np.array([[turn.real, turn.imag] for _, turn in tries])
    for number in sorted(range(len(marks)), key=lambda n: not marks[n].chosen):
        mark, anchor = marks[number], anchors[number]
        font: dict[str, Any] = {"weight": "bold", "size": 11} if mark.chosen else {"size": 9}
        font |= {"style": "italic" if mark.table % 2 else "normal", "color": _color(mark)}
        font |= {"bbox": _BACKING} if in_disc else {}
        text = axes.text(*points[number], _shortened(mark.word), ha="center", va="center", **font)
        half = text.get_window_extent().size / 2 + pixel / 2
        centres = anchor + gaps * ways + half * ways / np.abs(ways).max(axis=1, keepdims=True)
        boxes = np.hstack([centres - half, centres + half])
        sides = np.minimum(boxes[:, None, 2:], taken[:, 2:]) - np.maximum(
            boxes[:, None, :2], taken[:, :2]
        )
        outside = (boxes[:, :2] < 0).any(axis=1) | (boxes[:, 2:] > figure.bbox.size).any(axis=1)
        if in_disc:
            corners = np.abs(axes.transData.inverted().transform(boxes.reshape(-1, 2)))
            outside = np.hypot(*corners.reshape(-1, 2, 2).max(axis=1).T) > 0.99
        best = np.argmin(sides.clip(0).prod(axis=2).sum(axis=1) + outside * 4 * half.prod())
        taken = np.vstack([taken, boxes[best]])
        centre, end = axes.transData.inverted().transform(
            [centres[best], anchor + (gaps * ways)[best]]
        )
        text.set_position(centre)
        if gaps[best] > _LABEL_GAPS[0] * pixel:
            line = np.stack([points[number], end], axis=1)
            axes.plot(
                *line, color=_color(mark), linewidth=0.5, alpha=0.6, scalex=False, scaley=False
            )


def _shortened(word: str) -> str:
    word = printable(word)
    return word if len(word) <= _LONGEST_LABEL else word[: _LONGEST_LABEL - 1] + "…"


def _color(mark: Mark | Link) -> str:
    return f"C{mark.group % 10}"


def _marker(table: int) -> str:
    return _MARKERS[table % len(_MARKERS)]

"""`frontier.svg`."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from matplotlib.transforms import Bbox

from spangate_evals.errors import some
from spangate_evals.frontier import Frontier, Placed
from spangate_evals.policy import AxisName
from spangate_evals.reports.document import printable
from spangate_evals.stats.rates import Interval

_ON, _OFF, _INK = "#1f5fbf", "#8b929c", "#20242a"
_MOST_LABELS = 30
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "spangate", "text.parse_math": False, "font.size": 9}
_AXES: dict[AxisName, tuple[str, Callable[[float], str]]] = {
    "quality": ("Quality: share of trials passed", lambda share: f"{100 * share:g}%"),
    "cost": ("Mean cost of a trial", lambda amount: "$" + f"{amount:,.10f}".rstrip("0").rstrip(".")),
    "latency": ("p95 latency", lambda value: f"{value:g} s"),
}
_PLACES = [(x * reach, y * reach) for reach in (1, 2.6, 4.4, 6.5) for x, y in ((6, 5), (-6, 5), (6, -5), (-6, -5))]


def frontier_svg(frontier: Frontier) -> str:
    """A panel for each pair of the first axis with another. Text stays text, so it can be searched and selected."""
    first, *others = [axis for axis in _AXES if axis in frontier.axes]
    placed = [one for one in frontier.variants if not one.not_placed]
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The viewer's fonts draw the text.
        height = 5.2 * len(others) or 1.6 + 0.3 * min(len(placed), _MOST_LABELS)
        figure = Figure(figsize=(9, height), layout="constrained")
        FigureCanvasAgg(figure)
        panels = figure.subplots(max(len(others), 1), squeeze=False)[:, 0]
        for panel, axis in zip(panels, others, strict=False):
            _scatter(panel, placed, axis, first, is_whole_frontier=len(others) == 1)
        if not others:
            _ranking(panels[0], placed[:_MOST_LABELS], first)
        for panel in panels if frontier.production else ():
            for line in (panel.xaxis, panel.yaxis):
                title = line.get_label_text().replace(
                    _AXES["quality"][0], printable(frontier.production or "").capitalize()
                )
                line.set_label_text(title.replace("trial", "run"))
        absent = [_name(one) for one in frontier.variants if one.not_placed]
        panels[0].set_title(f"Frontier: {', '.join(frontier.axes)} (95% intervals)", loc="left", weight="bold")
        if absent:
            figure.supxlabel(f"Not placed: {some(absent, 3)}", size=8, color=_OFF)
        figure.canvas.draw()
        figure.set_layout_engine("none")
        for panel, axis in zip(panels, others, strict=False):
            _label(panel, placed, axis, first)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None, "Title": "Frontier"})
    return text.getvalue()


def _scatter(panel: Any, placed: list[Placed], across: AxisName, up: AxisName, *, is_whole_frontier: bool) -> None:
    xs = [_value(one, across) for one in placed]
    if xs and min(xs) > 0 and max(xs) > 10 * min(xs):
        panel.set_xscale("log")
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(xs) < 1000 * min(xs) else (1,)))
        panel.xaxis.set_minor_formatter(NullFormatter())
    for is_on, colour, meaning in ((True, _ON, "on the frontier"), (False, _OFF, "dominated")):
        if group := sorted((one for one in placed if one.on_frontier == is_on), key=lambda one: _value(one, across)):
            x, y = ([_value(one, axis) for one in group] for axis in (across, up))
            lines = {"color": colour, "linewidth": 0.9, "alpha": 0.45 if is_on or len(group) < _MOST_LABELS else 0.15}
            panel.hlines(y, *zip(*(_interval(one, across) for one in group), strict=True), **lines)
            panel.vlines(x, *zip(*(_interval(one, up) for one in group), strict=True), **lines)
            if is_on and is_whole_frontier:
                panel.step(x, y, where="post", color=_ON, linewidth=1, linestyle=":")
            panel.scatter(
                x, y, s=38, color=colour if is_on else "white", edgecolors=colour, label=meaning, zorder=3 + is_on
            )
    _dress(panel, panel.xaxis, across)
    _dress(panel, panel.yaxis, up)
    panel.margins(0.1)
    if up == "quality":
        panel.set_yticks(
            [
                tick
                for tick in panel.get_yticks()
                if max(panel.get_ylim()[0], 0) <= tick <= min(panel.get_ylim()[1], 1.001)
            ]
        )
    if placed:
        panel.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0)


def _ranking(panel: Any, placed: list[Placed], axis: AxisName) -> None:
    for row, one in enumerate(placed):
        colour = _ON if one.on_frontier else _OFF
        panel.hlines(-row, *_interval(one, axis), color=colour)
        panel.scatter(_value(one, axis), -row, color=colour, zorder=3)
    panel.set_yticks([-row for row in range(len(placed))], list(map(_name, placed)))
    _dress(panel, panel.xaxis, axis)


def _dress(panel: Any, line: Any, axis: AxisName) -> None:
    title, form = _AXES[axis]
    line.set_label_text(title + " (log scale)" * (line.get_scale() == "log"))
    line.set_major_formatter(FuncFormatter(lambda value, _: form(value) if value >= 0 else ""))
    line.grid(color="#e8eaed", linewidth=0.7)
    panel.set_axisbelow(True)
    panel.spines[["top", "right"]].set_visible(False)


def _label(panel: Any, placed: list[Placed], across: AxisName, up: AxisName) -> None:
    """The frontier is named first. A name goes in the nearest place that is free, or is left to the table."""
    points = [(_value(one, across), _value(one, up)) for one in placed]
    taken = [Bbox.from_bounds(x - 5, y - 5, 10, 10) for x, y in map(panel.transData.transform, points)]
    frame = panel.get_window_extent()
    for one, point in list(zip(placed, points, strict=True))[:_MOST_LABELS]:
        for x, y in _PLACES:
            style = {"ha": "left" if x > 0 else "right", "va": "bottom" if y > 0 else "top", "zorder": 5}
            text = panel.annotate(_name(one), point, (x, y), textcoords="offset points", **style)
            text.set_color(_INK if one.on_frontier else "#5f6670")
            box = text.get_window_extent().padded(1)
            if frame.contains(*box.p0) and frame.contains(*box.p1) and not box.count_overlaps(taken):
                taken.append(box)
                if abs(x) > _PLACES[0][0]:
                    line = {"arrowstyle": "-", "color": _INK, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 3}
                    panel.annotate("", point, (x, y), textcoords="offset points", arrowprops=line)
                break
            text.remove()


def _name(one: Placed) -> str:
    return printable(one.variant[:40]) + "..." * (len(one.variant) > 40)


def _value(one: Placed, axis: AxisName) -> float:
    value = one.on(axis)
    assert value is not None
    return value


def _interval(one: Placed, axis: AxisName) -> Interval:
    found = {"quality": one.quality_ci, "cost": one.cost_ci, "latency": one.p95_latency_ci}[axis]
    return found or (_value(one, axis), _value(one, axis))

"""One user's ratings and list, with the item that is explained and the terms of its score."""

from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from recbole_pane.output.figures import DISLIKE_COLOUR, LIKE_COLOUR, figure, save
from recbole_pane.output.files import PathLike
from recbole_pane.output.text import for_terminal

if TYPE_CHECKING:
    from recbole_pane.serving.explanation import Explanation

_LISTED = 10
_LONGEST_NAME = 36
_LABEL_SIZE = 0.022  # as a share of the plane's width and height


class _Group(NamedTuple):
    """Points of one kind. Each of those `named` is listed, and labelled by `letter` and number."""

    heading: str
    letter: str
    items: pd.DataFrame
    named: pd.DataFrame
    colour: str
    marker: str


def draw_user(why: "Explanation", path: PathLike) -> None:
    lost = pd.concat([why.removed, why.demoted], ignore_index=True)
    groups = [
        _Group("Likes", "L", why.likes, why.support, LIKE_COLOUR, "."),
        _Group("Dislikes", "D", why.dislikes, why.against, DISLIKE_COLOUR, "."),
        _Group("Lost to a likely dislike", "X", lost, lost[:_LISTED], "#c46f00", "X"),
        _Group("Final list", "", why.final, why.final[:_LISTED], "#2a8a2a", "*"),
    ]
    headings = ["Likes that support it", "Dislikes against it", *(g.heading for g in groups[2:])]
    with figure(13, 8.8) as drawn:
        grid = drawn.add_gridspec(2, 1, height_ratios=[3, 1])
        above, below = (drawn.add_subfigure(grid[row]) for row in (0, 1))
        plane, bars = above.subplots(1, 2, width_ratios=[7, 2])
        headline = f"User {_short(why.user)}: {_short(_names(why.item)[0])} is {why.verdict}"
        drawn.suptitle(headline, fontsize=12)
        _draw_plane(plane, why, groups)
        _draw_terms(bars, why)
        for axes, heading, group in zip(below.subplots(1, 4), headings, groups, strict=True):
            axes.set_axis_off()
            axes.set_title(heading, color=group.colour, loc="left", fontweight="bold")
            axes.text(0, 1, _listing(group), va="top", fontsize=8, linespacing=1.5, in_layout=False)
        save(drawn, path)


def _points(items: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    heights = items["disinterest" if "disinterest" in items else "dislike_probability"]
    return items["interest"], heights.fillna(0)


def _draw_plane(plane: Axes, why: "Explanation", groups: list[_Group]) -> None:
    for group in groups:
        label = f"{group.heading} ({len(group.items)})"
        is_rated = group.marker == "."
        style: dict[str, Any] = {"color": group.colour, "marker": group.marker, "linewidths": 0}
        plane.scatter(*_points(group.items), 70, alpha=0.3 if is_rated else 1, **style)
        plane.scatter(*_points(group.named), 110, label=label, **style)
    plane.scatter(
        *_points(why.item), 380, facecolors="none", edgecolors="black", label="The item explained"
    )
    rule = why.rule
    if rule.delta is not None and rule.cut < float("inf"):
        plane.axhline(rule.delta, color="grey", linestyle="--", label="Filtered from here up")
    plane.set_xlabel("interest: the score before any penalty")
    plane.set_ylabel("disinterest" if "disinterest" in why.item else "dislike probability")
    if "disinterest" not in why.item and why.item["dislike_probability"].isna().all():
        plane.set(ylabel="this model does not predict dislikes", yticks=[])
    plane.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=6, columnspacing=1)
    plane.margins(0.06)
    _label_points(plane, groups)


def _label_points(plane: Axes, groups: list[_Group]) -> None:
    """A label rises, on a line, until it is clear of those before it."""
    plane.autoscale_view()
    taken: list[tuple[float, float]] = []
    for group in groups:
        for number, point in enumerate(zip(*_points(group.named), strict=True), 1):
            x, y = plane.transLimits.transform(point) + _LABEL_SIZE * 0.7
            while any(
                abs(x - a) < _LABEL_SIZE * 1.2 and abs(y - b) < _LABEL_SIZE for a, b in taken
            ):
                y += _LABEL_SIZE * 1.3
            taken.append((x, y))
            plane.annotate(
                f"{group.letter}{number}",
                point,
                (x, y),
                textcoords="axes fraction",
                color=group.colour,
                fontsize=8,
                arrowprops={"arrowstyle": "-", "color": group.colour, "linewidth": 0.4},
                in_layout=False,
            )


def _draw_terms(axes: Axes, why: "Explanation") -> None:
    terms = why.terms | {"score": why.item["score"][0]}
    colours = [LIKE_COLOUR if value >= 0 else DISLIKE_COLOUR for value in why.terms.values()]
    bars = axes.bar(list(terms), list(terms.values()), color=[*colours, "dimgrey"])
    axes.bar_label(bars, fmt="{:+.2f}", padding=2, fontsize=7)
    axes.axhline(0, color="black", linewidth=0.6)
    axes.tick_params("x", labelrotation=60)
    axes.set_title("The terms of its score")


def _names(items: pd.DataFrame) -> list[str]:
    """The id comes too, since a title may be missing, repeated, or in a script the font lacks."""
    if "title" not in items:
        return [str(item) for item in items["item_id"]]
    pairs = zip(items["item_id"], items["title"].fillna(""), strict=True)
    return [f"[{item}] {title}".rstrip() for item, title in pairs]


def _short(name: str) -> str:
    text = for_terminal(name)
    return text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 1]}…"


def _listing(group: _Group) -> str:
    items = group.named
    notes = [""] * len(items)
    if "rating" in items:
        notes = [f", rated {rating:g}" for rating in items["rating"]]
    elif group.letter:
        notes = [", filtered" if is_filtered else ", demoted" for is_filtered in items["filtered"]]
    lines = [
        f"{group.letter}{number}  {_short(name)}{note}"
        for number, (name, note) in enumerate(zip(_names(items), notes, strict=True), 1)
    ]
    return "\n".join(lines) or "none"

"""One user's likes, dislikes, what the filter removed and the final list."""

from typing import Any

import pandas as pd

from recbole_pane.figures import DISLIKE_COLOUR, LIKE_COLOUR, figure, save
from recbole_pane.files import PathLike
from recbole_pane.text import for_terminal

_LISTED, _LONGEST_NAME = 10, 34


def draw_user(explanation: Any, path: PathLike) -> None:
    groups = [
        ("Likes", explanation.likes.sort_values("interest", ascending=False), LIKE_COLOUR, "."),
        (
            "Dislikes",
            explanation.dislikes.sort_values("dislike_probability", ascending=False),
            DISLIKE_COLOUR,
            ".",
        ),
        ("Removed by the filter", explanation.removed, "#e08000", "X"),
        ("Final list", explanation.final, "#2a8a2a", "*"),
    ]
    with figure(11, 7) as drawn:
        axes = drawn.subplot_mosaic("mmmm;abcd", height_ratios=[3, 2])
        plane = axes["m"]
        for key, (label, items, colour, marker) in zip("abcd", groups, strict=True):
            heading, size = f"{label} ({len(items)})", 30 if marker == "." else 90
            plane.scatter(
                items["interest"],
                items["dislike_probability"].fillna(0),
                size,
                colour,
                marker=marker,
                label=heading,
            )
            axes[key].set_axis_off()
            axes[key].set_title(heading, color=colour, loc="left", fontweight="bold")
            axes[key].text(0, 1, _listing(items), va="top", linespacing=1.6, in_layout=False)
        if explanation.rule.calibrated and (explanation.rule.delta or 1) < 1:
            plane.axhline(explanation.rule.delta, color="grey", linestyle="--", label="delta")
        plane.set(
            xlabel="interest",
            ylabel="dislike probability",
            title=f"User {for_terminal(explanation.user)[:60]}",
        )
        plane.legend()
        save(drawn, path)


def _listing(items: pd.DataFrame) -> str:
    names = items["title"].fillna(items["item_id"]) if "title" in items else items["item_id"]
    return "\n".join(for_terminal(name)[:_LONGEST_NAME] for name in names[:_LISTED])

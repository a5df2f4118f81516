"""Matplotlib figures in which every name stays text."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from recbole_pane.errors import PaneError
from recbole_pane.files import PathLike, atomic_file

LIKE_COLOUR, DISLIKE_COLOUR = "#1f77b4", "#d62728"
_STYLE: Any = {
    "text.parse_math": False,
    "axes.formatter.use_mathtext": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "font.size": 9,
    "savefig.dpi": 130,
}


@contextmanager
def figure(width: float, height: float) -> Iterator[Figure]:
    """Draw and save inside the block."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure((width, height), layout="constrained")


def log_scale(axis: Any) -> None:
    """Matplotlib's own labels for it are mathematics, which is switched off here."""
    getattr(axis.axes, f"set_{axis.axis_name}scale")("log")
    axis.set_major_locator(matplotlib.ticker.LogLocator(subs=(1, 3), numticks=9))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def rendered(drawn: Figure, kind: str = "png") -> bytes:
    if kind not in ("png", "svg", "pdf"):
        raise PaneError("A picture's name must end in .png, .svg or .pdf.")
    buffer = io.BytesIO()
    drawn.savefig(buffer, format=kind)
    return buffer.getvalue()


def save(drawn: Figure, path: PathLike) -> None:
    with atomic_file(path) as file:
        file.write(rendered(drawn, Path(path).suffix[1:].lower()))

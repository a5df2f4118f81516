"""Matplotlib figures in which every name stays text."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from logging import getLogger
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axis import XAxis, YAxis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from recbole_pane.errors import PaneError
from recbole_pane.output.files import PathLike, atomic_file, check_writable, is_stream
from recbole_pane.output.text import for_terminal

LIKE_COLOUR = "#1f77b4"
DISLIKE_COLOUR = "#d62728"
_MISSING_GLYPH = re.compile(r"Glyph (\d+) .*missing", re.DOTALL)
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
    """A figure of `width` by `height` inches. Draw and save it inside the block."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph .* missing")
        yield Figure((width, height), layout="constrained")
    _report(caught)


def _report(caught: list[warnings.WarningMessage]) -> None:
    """One line for all the characters that the font lacks. Other warnings are passed on."""
    missing = set()
    for warning in caught:
        match = _MISSING_GLYPH.match(str(warning.message))
        if match:
            missing.add(chr(int(match[1])))
        else:
            warnings.warn(warning.message, stacklevel=1)
    if missing:
        getLogger(__name__).warning(
            "The font lacks %d characters, such as %s, which the picture shows as boxes. Name a "
            "font that has them as font.family in a matplotlibrc file.",
            len(missing),
            for_terminal(" ".join(sorted(missing)[:5])),
        )


def log_scale(axis: XAxis | YAxis) -> None:
    """Make `axis` logarithmic, with plain labels: Matplotlib's own are mathematics."""
    getattr(axis.axes, f"set_{axis.axis_name}scale")("log")
    axis.set_major_locator(LogLocator(subs=(1, 3), numticks=9))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def rendered(drawn: Figure, kind: str = "png") -> bytes:
    """The figure `drawn` as a file of `kind`: png, svg or pdf."""
    if kind not in ("png", "svg", "pdf"):
        raise PaneError("A picture's name must end in .png, .svg or .pdf.")
    buffer = io.BytesIO()
    drawn.savefig(buffer, format=kind)
    return buffer.getvalue()


def save(drawn: Figure, path: PathLike) -> None:
    """Write `drawn` to `path`, in the format of its suffix, or as PNG to a stream with none."""
    check_writable(path, kind="picture")
    suffix = Path(path).suffix[1:].lower()
    picture = rendered(drawn, "png" if is_stream(path) and not suffix else suffix)
    with atomic_file(path) as file:
        file.write(picture)

"""Checks of a caller's plain arguments."""

import os
import reprlib
from numbers import Integral

import numpy as np

from recbole_pane.errors import PaneError


def checked_length(k: object) -> int:
    if isinstance(k, bool) or not isinstance(k, Integral) or int(k) < 1:
        raise PaneError(f"k is {reprlib.repr(k)}, but must be a whole number above 0.")
    return int(k)


def check_switches(**switches: object) -> None:
    for name, value in switches.items():
        if not (isinstance(value, Integral | np.bool_) and value in (0, 1)):
            raise PaneError(f"--{name} is {reprlib.repr(value)}, but must be True or False.")


def check_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise PaneError(f"Expected a file's path, not {reprlib.repr(path)}.")


def serves_unknown(unknown: object) -> bool:
    """Whether the option `unknown` gives a list to a user of whose taste nothing is known."""
    if not isinstance(unknown, str) or unknown not in ("error", "popular"):
        raise PaneError(f"--unknown is {reprlib.repr(unknown)}, but must be error or popular.")
    return unknown == "popular"

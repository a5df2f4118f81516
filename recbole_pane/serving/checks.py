"""Checks of a caller's arguments."""

import os
import reprlib
from collections.abc import Mapping
from numbers import Integral, Real
from typing import NoReturn, cast

import numpy as np

from recbole_pane.data.reading.layout import Layout
from recbole_pane.data.reading.options import OPTIONS as READER_OPTIONS
from recbole_pane.data.reading.tables import is_path
from recbole_pane.errors import PaneError, suggestion
from recbole_pane.serving.options import Form, Option, RecommendOptions, options_of

_PLAIN_LAYOUT = Layout()


class Options(RecommendOptions):
    """The options that were given, checked. The reader's are in `layout`."""

    layout: Layout


def checked_options(given: Mapping[str, object], *declarations: type) -> Options:
    """`given` may hold the options of `declarations` and the reader's. None is not given."""
    declared = options_of(*declarations)
    own: dict[str, object] = {}
    reading = {}
    for name, value in given.items():
        if name not in declared and name not in READER_OPTIONS:
            hint = suggestion(name, [*declared, *READER_OPTIONS])
            raise PaneError(f"There is no option {name!r}.{hint}")
        if value is not None and name in declared:
            _check(name, value, declared[name])
            own[name] = value
        elif value is not None:
            reading[name] = value
    own["layout"] = Layout(**reading) if reading else _PLAIN_LAYOUT
    return cast(Options, own)


def _check(name: str, value: object, option: Option) -> None:
    lowest, highest = option.bounds
    if option.form is Form.SWITCH:
        check_switches(**{name: value})
    if option.form is Form.CHOICE and not (isinstance(value, str) and value in option.choices):
        refuse(name, value, " or ".join(option.choices))
    if option.form is Form.NUMBER:
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if not (is_number and lowest <= cast(float, value) <= highest):
            refuse(name, value, f"a number from {lowest:,.0f} to {highest:,.0f}")
    if option.form is Form.COUNT and not _is_count(value, 0):
        refuse(name, value, "a whole number, or 0")
    if option.form is Form.CONDITIONS:
        conditions = value if isinstance(value, list | tuple) else [value]
        if not all(isinstance(condition, str) for condition in conditions):
            refuse(name, value, "a list of conditions, such as ['price<20']")
    if option.form is Form.QUOTAS and not (
        isinstance(value, Mapping) and all(_is_count(most, 1) for most in value.values())
    ):
        refuse(name, value, "a whole number above 0 for each of some columns")


def _is_count(value: object, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def check_layout_is_used(options: Options) -> None:
    """An option that describes no given table is a mistake, such as `user` for `users`."""
    if options["layout"] is _PLAIN_LAYOUT:
        return
    has_table = "history" in options or not isinstance(options.get("candidates", {}), Mapping)
    has_list_file = any(isinstance(options.get(name), os.PathLike) for name in ("allow", "deny"))
    is_used = {
        "title": "titles" in options,
        "encoding": has_table or has_list_file or is_path(options.get("titles")),
    }
    for name in READER_OPTIONS:
        value = getattr(options["layout"], name)
        if value is not None and value is not False and not is_used.get(name, has_table):
            hint = " To choose whom to serve, give --users." if name == "user" else ""
            raise PaneError(f"--{name} says how to read a table, and there is none for it.{hint}")


def checked_length(k: int) -> int:
    if not _is_count(k, 1):
        raise PaneError(f"k is {reprlib.repr(k)}, but must be a whole number above 0.")
    return int(k)


def check_switches(**switches: object) -> None:
    for name, value in switches.items():
        if not (isinstance(value, Integral | np.bool_) and value in (0, 1)):
            refuse(name, value, "True or False")


def check_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise PaneError(f"Expected a file's path, not {reprlib.repr(path)}.")


def refuse(name: str, value: object, expected: str) -> NoReturn:
    raise PaneError(f"--{name} is {reprlib.repr(value)}, but must be {expected}.")

"""Checks of a caller's arguments."""

import os
import reprlib
from collections.abc import Mapping
from dataclasses import fields
from numbers import Integral, Real
from typing import NoReturn, cast

import numpy as np

from recbole_pane.data.reading.layout import Layout
from recbole_pane.data.reading.tables import is_path
from recbole_pane.errors import PaneError, suggestion
from recbole_pane.serving.options import Form, Option, RecommendOptions, options_of

_PLAIN_LAYOUT = Layout()
_OF_LAYOUT = [field.name for field in fields(Layout)]


class Options(RecommendOptions):
    """The options that were given, checked. The reader's are in `layout`."""

    layout: Layout


def checked_options(given: Mapping[str, object], *declarations: type) -> Options:
    """`given` may hold the options of `declarations` and the reader's. None is not given."""
    declared = options_of(*declarations)
    own: dict[str, object] = {}
    reading = {}
    for name, value in given.items():
        if name not in declared and name not in _OF_LAYOUT:
            hint = suggestion(name, [*declared, *_OF_LAYOUT])
            raise PaneError(f"There is no option {name!r}.{hint}")
        if value is not None and name in declared:
            _check(name, value, declared[name])
            own[name] = value
        elif value is not None:
            reading[name] = value
    own["layout"] = Layout.of(reading) if reading else _PLAIN_LAYOUT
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
    for name in _OF_LAYOUT:
        is_given = getattr(options["layout"], name) != getattr(_PLAIN_LAYOUT, name)
        if is_given and not is_used.get(name, has_table):
            hint = " To choose whom to serve, give --users." if name == "user" else ""
            raise PaneError(f"--{name} says how to read a table, and there is none for it.{hint}")


def checked_length(k: object) -> int:
    if isinstance(k, bool) or not isinstance(k, Integral) or int(k) < 1:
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

"""Writes docs/reference.md from the code: `python tests/reference.py`."""

import ast
import inspect
import re
import textwrap
from functools import cached_property
from pathlib import Path

import recbole_pane

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
INTRODUCTION = """\
# Python reference

Everything here is imported from `recbole_pane`. Bad input raises `PaneError`. A class lists only
what it adds to its parents. `python tests/reference.py` writes this page from the code.
"""
WIDTH = 100


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("recbole_pane")


def definition(thing):
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def function_of(member):
    if isinstance(member, property):
        return member.fget
    if isinstance(member, cached_property):
        return member.func
    return getattr(member, "__func__", member)


def members(cls):
    """A class's public methods and properties, with those of any parents that are not public."""
    if recbole_pane.Settings in cls.__mro__[1:]:
        return {}  # it offers its fields alone
    public = [getattr(recbole_pane, name) for name in recbole_pane.__all__]
    shown = {base for parent in cls.__mro__[1:] if parent in public for base in parent.__mro__}
    inherited = {
        name for base in cls.__mro__ if base in shown or not is_ours(base) for name in vars(base)
    }
    found = {}
    for owner in reversed(cls.__mro__):
        if owner in shown or not is_ours(owner):
            continue
        for name, member in list(vars(owner).items()):
            function = function_of(member)
            if name.startswith("_") or not (inspect.isfunction(function) and is_ours(function)):
                continue
            # An override with nothing to add is described by its parent, or by RecBole.
            if function.__doc__ or name not in inherited:
                found[name] = member
    return found


def entries():
    """Each public name, and its class, function or member. Functions come first."""
    things = {name: getattr(recbole_pane, name) for name in recbole_pane.__all__}
    for name in sorted(things, key=lambda name: (inspect.isclass(things[name]), name)):
        yield name, things[name]
        if inspect.isclass(things[name]):
            yield from ((f"{name}.{each}", m) for each, m in members(things[name]).items())


def own_function(thing):
    """The function whose arguments a user gives; None for a class with no written constructor."""
    if not inspect.isclass(thing):
        return function_of(thing)
    constructor = vars(thing).get("__init__")
    is_written = inspect.isfunction(constructor) and constructor.__code__.co_filename.endswith(
        ".py"
    )
    return constructor if is_written else None


def arguments(thing):
    function = own_function(thing)
    names = inspect.signature(function).parameters if function else []
    return [name for name in names if name not in ("self", "cls")]


def signature(name, thing):
    function = own_function(thing)
    if function is None:
        node = definition(thing)
        fields = [ast.unparse(each) for each in node.body if isinstance(each, ast.AnnAssign)]
        parents = f"({', '.join(map(ast.unparse, node.bases))})" if node.bases else ""
        return "\n    ".join([f"class {name}{parents}", *fields])
    node = definition(function)
    result = "" if inspect.isclass(thing) else ast.unparse(node.returns)
    if isinstance(thing, property | cached_property):
        return f"{name}: {result}"
    node.args.args = [each for each in node.args.args if each.arg not in ("self", "cls")]
    listed = ast.unparse(node.args).replace("=", " = ")
    ending = f" -> {result}" if result else ""
    line = f"{name}({listed}){ending}"
    if len(line) <= WIDTH:
        return line
    one_a_line = re.sub(r", (?=\*|\w+:)", ",\n    ", listed)
    return f"{name}(\n    {one_a_line},\n){ending}"


def docstring(thing):
    return inspect.cleandoc(function_of(thing).__doc__ or "")


def as_markdown(text):
    text = re.sub(r"\n {8}", " ", text)
    text = re.sub(r"^ {4}(\**\w+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    text = re.sub(r"^(Args|Attributes):\n", r"\1:\n\n", text, flags=re.MULTILINE)
    text = re.sub(r"^(Returns|Yields|Raises):\n(?: {4}|- )", r"\1: ", text, flags=re.MULTILINE)
    return text.replace("\n    ", " ")


def render():
    sections = [INTRODUCTION]
    for name, thing in entries():
        level = "###" if "." in name else "##"
        code = f"```python\n{signature(name, thing)}\n```"
        sections.append(f"{level} {name}\n\n{code}\n\n{as_markdown(docstring(thing))}\n")
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")

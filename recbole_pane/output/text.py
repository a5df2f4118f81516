"""Users' text, made safe for each place where we show it."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd  # the commands' --help would wait for it

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA = r"^[ ]*[=+\-@\t\r]"
_PLAIN_NUMBER = r"-\d+(\.\d+)?"
_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{mark: "{" + mark + "}" for mark in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def for_terminal(text: str) -> str:
    """`text` with its control characters spelt out."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def for_markdown(text: str) -> str:
    """`text` with nothing that Markdown or HTML would act on."""
    marked = re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", for_terminal(text))
    return marked.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def for_latex(text: str) -> str:
    """`text` with nothing that LaTeX would act on."""
    return for_terminal(text).translate(str.maketrans(_LATEX))


def for_spreadsheet(table: "pd.DataFrame") -> tuple["pd.DataFrame", int]:
    """`table` with an apostrophe before each cell that would be a formula; and their number."""
    table = table.copy(deep=False)
    count = 0
    for name in table.select_dtypes(["object", "string"]):
        cells = table[name].astype("string")
        is_formula = cells.str.contains(_FORMULA, na=False)
        if is_formula.any():
            is_formula &= ~cells.str.fullmatch(_PLAIN_NUMBER, na=False)
            table[name] = cells.mask(is_formula, "'" + cells)
            count += int(is_formula.sum())
    return table, count


def without_spreadsheet_escape(text: str) -> str:
    """`text` as it was before `for_spreadsheet`."""
    return text[1:] if text.startswith("'") and re.match(_FORMULA, text[1:]) else text


def as_csv(table: "pd.DataFrame") -> str:
    """`table` as CSV in which no cell is a formula."""
    return for_spreadsheet(table)[0].to_csv(index=False, lineterminator="\n")

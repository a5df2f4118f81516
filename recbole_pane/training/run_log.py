"""A run's log, on standard error and under ./log."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from recbole_pane.output.files import check_writable
from recbole_pane.storage.model_file import unique_stamp

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class _Plain(logging.Formatter):
    """RecBole colours its messages wherever they go."""

    def format(self, record: logging.LogRecord) -> str:
        return _COLOUR.sub("", super().format(record))


@contextmanager
def run_log(model: str, dataset: str, level: str | None) -> Iterator[None]:
    """For the block alone, and only if the program has set up no log of its own."""
    root = logging.getLogger()
    if root.handlers:
        yield
        return
    path = Path("log", model, f"{model}-{Path(dataset).name}-{unique_stamp()}.log")
    check_writable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        file = stack.enter_context(closing(logging.FileHandler(path, encoding="utf-8")))
        console = logging.StreamHandler()
        for handler, is_coloured in ((file, False), (console, sys.stderr.isatty())):
            formatter = logging.Formatter if is_coloured else _Plain
            handler.setFormatter(formatter("%(asctime)s %(levelname)s  %(message)s", "%d %b %H:%M"))
            root.addHandler(handler)
            stack.callback(root.removeHandler, handler)
        stack.callback(root.setLevel, root.level)
        root.setLevel(logging.getLevelNamesMapping().get(str(level).upper(), logging.INFO))
        yield

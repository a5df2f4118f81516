"""What a request passed over. It goes to the log, or to a server's reply."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from logging import getLogger

from recbole_pane.output.text import for_terminal

_COLLECTED: ContextVar[list[str] | None] = ContextVar("notices", default=None)


def warn(message: str) -> None:
    collected = _COLLECTED.get()
    if collected is None:
        getLogger(__package__).warning(for_terminal(message))
    else:
        collected.append(message)


def warn_of_skipped_rows(notes: list[str]) -> None:
    """Of a reader's `notes`, those that say that rows were lost."""
    for note in notes:
        if note.startswith("Skipped"):
            warn(note)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Within the block, this thread's or task's warnings go to the list and not to the log."""
    messages: list[str] = []
    token = _COLLECTED.set(messages)
    try:
        yield messages
    finally:
        _COLLECTED.reset(token)

"""How a process of our own ends when it is told to stop, or runs out of memory."""

import re
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from recbole_pane.errors import PaneError

_STOPS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
# PyTorch, a new thread, the loader of a library and the system each say it in their own way.
_NO_MEMORY = re.compile(
    "can(no|')t allocate memory|out of memory|bad_alloc|failed to map segment"
    "|can't start new thread|failed to launch worker thread",
    re.IGNORECASE,
)


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """Within the block SIGTERM and SIGHUP raise `SystemExit`, so that drafts are removed.

    A second one kills at once. A signal that is ignored, as under nohup, stays so.
    """

    def leave(number: int, _frame: object) -> NoReturn:
        signal.signal(number, signal.SIG_DFL)
        raise SystemExit(128 + number)

    is_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [n for n in _STOPS if is_main_thread and signal.getsignal(n) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, leave)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def refusal_without_memory() -> Iterator[None]:
    """Turn a lack of memory, in whichever library, into an error that says so."""
    try:
        yield
    except (MemoryError, RuntimeError, OSError, ImportError) as error:
        if not (isinstance(error, MemoryError) or _NO_MEMORY.search(str(error))):
            raise
        raise PaneError(
            "The work does not fit in the memory that this process may use. Allow it more, or ask "
            "for less at once."
        ) from error

"""The error that a user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class PaneError(ValueError):
    """Bad input. The commands print its message without a traceback."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to `name`, or nothing if none is near."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    near = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.7)
    return f" Did you mean {by_lower_case[near[0]]!r}?" if near else ""


def describe_failure(error: Exception) -> str:
    return str(error) if isinstance(error, PaneError) else f"{type(error).__name__}: {error}"

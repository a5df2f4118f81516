"""The error that a user can put right."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

# Quoted text is the user's own, and is matched only so that it is passed over.
_OPTION = re.compile(r"""(?<!\w)('[^']*'|"[^"]*")|(?<![^\s(])--([a-z_]+)(=?)""")


class PaneError(ValueError):
    """Bad input. The commands print its message without a traceback.

    A message spells options as the command line does. `str` rewords them as Python's keywords.
    """

    @property
    def for_command_line(self) -> str:
        """The message, with options spelt as `--name`."""
        return super().__str__()

    def __str__(self) -> str:
        return _OPTION.sub(lambda match: match[1] or f"{match[2]}=", self.for_command_line)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to `name`, or nothing if none is near."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    near = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.7)
    return f" Did you mean {by_lower_case[near[0]]!r}?" if near else ""


def describe_failure(error: Exception) -> str:
    if isinstance(error, PaneError):
        return error.for_command_line
    return f"{type(error).__name__}: {error}"


def some_of(names: list[str]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(repr(str(name)) for name in names[:5]) + more

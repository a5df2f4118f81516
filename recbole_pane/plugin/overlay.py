"""Changes what one RecBole module sees of a library, and leaves the library alone."""

from typing import Any


class Overlay:
    def __init__(self, library: Any, **replacements: Any) -> None:
        self._library = library
        vars(self).update(replacements)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._library, name)

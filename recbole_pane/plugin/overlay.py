"""Changes what one RecBole module sees of a library, and leaves the library alone."""

from typing import Any


class Overlay:
    """Stands for `library`, with `replacements` in place of its attributes of those names."""

    def __init__(self, library: object, **replacements: object) -> None:
        self._library = library
        vars(self).update(replacements)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._library, name)

"""Progress bars that show on a terminal and stay out of logs."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress_bar(steps: Iterable[Any] | None, label: str, show: bool = True, **options: Any) -> Any:
    hidden = None if show else True
    return tqdm(steps, desc=label, disable=hidden, leave=False, dynamic_ncols=True, **options)

"""Progress bars that show on a terminal and stay out of logs."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Step = TypeVar("Step")


def progress_bar(
    steps: Iterable[Step] | None,
    label: str,
    show: bool = True,
    total: int | None = None,
    initial: int = 0,
) -> "tqdm[Step]":
    hidden = None if show else True
    return tqdm(
        steps, label, total, leave=False, disable=hidden, dynamic_ncols=True, initial=initial
    )

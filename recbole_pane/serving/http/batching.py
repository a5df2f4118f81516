"""Plain one-user requests that arrive together are ranked together.

Most of the cost of ranking one user is the same for twenty, so a busy server catches up. An idle
one waits for nobody.
"""

import asyncio
from collections import defaultdict
from typing import cast

from recbole_pane.serving.checks import checked_options
from recbole_pane.serving.columns import IdColumn, Row, as_rows
from recbole_pane.serving.request import Request
from recbole_pane.serving.served_model import ServedModel


class Batcher:
    """Used from one event loop. Every user must be one whose taste the model knows."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[ServedModel, int], dict[str, asyncio.Future[list[Row]]]] = {}

    async def rows(self, model: ServedModel, user: str, k: int) -> list[Row]:
        """The list of `user`, whose id is spelt as in `model`."""
        loop = asyncio.get_running_loop()
        if (model, k) not in self._waiting:
            loop.call_soon(self._answer, model, k)
        futures = self._waiting.setdefault((model, k), {})
        if user not in futures:
            futures[user] = loop.create_future()
        # Other requests may be waiting for the same list when this one is cancelled.
        return await asyncio.shield(futures[user])

    def _answer(self, model: ServedModel, k: int) -> None:
        futures = self._waiting.pop((model, k))
        try:
            request = Request(model, list(futures), k, checked_options({}))
            lists = defaultdict(list)
            for columns in request.blocks():
                owners = cast(IdColumn, columns["user_id"]).places.tolist()
                for number, row in zip(owners, as_rows(columns), strict=True):
                    lists[number].append(row)
        except Exception as error:
            for future in futures.values():
                future.set_exception(error)
            return
        for number, future in zip(request.users.ids.places.tolist(), futures.values(), strict=True):
            future.set_result(lists[number])

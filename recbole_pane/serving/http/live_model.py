"""The model that a server answers from, which follows its file."""

import asyncio
from contextlib import suppress
from functools import partial
from logging import getLogger
from pathlib import Path
from typing import Any, get_args

import numpy as np

from recbole_pane.errors import PaneError, describe_failure
from recbole_pane.output.files import PathLike
from recbole_pane.ranking.kernels import kernels_forced
from recbole_pane.serving.notices import collected_warnings
from recbole_pane.serving.options import Scenario
from recbole_pane.serving.recommender import Recommender
from recbole_pane.serving.served_model import ServedModel

logger = getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 0.25


class LiveModel:
    """A request reads `current` once, and so never meets two models.

    Args:
        path: The model file.
        device: Where to compute.
    """

    def __init__(self, path: PathLike, device: str | None) -> None:
        self._path = Path(path)
        self._device = device
        self._stamp = self._file_stamp()
        self.current = self._load()
        self.is_outdated = False

    async def follow(self) -> None:
        """Take up each new file, until cancelled."""
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            stamp = self._file_stamp()
            if stamp != self._stamp:
                self._stamp = stamp
                await asyncio.to_thread(self._replace)

    def _replace(self) -> None:
        try:
            self.current = self._load()
        except Exception as error:  # whatever is wrong with the file, the old model still serves
            self.is_outdated = True
            logger.warning("Keeping the old model. %s", describe_failure(error))
        else:
            self.is_outdated = False
            logger.info("Took up the new %s.", self._path)

    def _load(self) -> ServedModel:
        recommender = Recommender.load(self._path, self._device)
        with kernels_forced(), collected_warnings():
            _warm_up(recommender)
        return recommender.model

    def _file_stamp(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _warm_up(recommender: Recommender) -> None:
    """A first request proves the model. One of each other kind builds what later ones need."""
    model = recommender.model
    model.expect_many_requests()
    user = model.user_ids.texts(model.has_taste.argmax(0, keepdims=True))[0]
    first, last = model.item_ids.texts(np.array([1, len(model.item_ids) - 1]))
    recommender.recommend(user, unknown="popular")
    history = [{"item_id": first, "rating": "like"}, {"item_id": last, "rating": "dislike"}]
    kinds: list[dict[str, Any]] = [{"scenario": name} for name in get_args(Scenario)]
    kinds += [{"history": history}, {"gamma": 0}, {"gamma": 1}, {"novelty": 1}, {"new_items": 1}]
    requests = [partial(recommender.similar, first)]
    for options in kinds:
        requests += [
            partial(recommender.recommend, user, **options),
            partial(recommender.recommend, user, candidates={user: [first]}, **options),
            partial(recommender.predict, [(user, first)], **options),
        ]
    for request in requests:
        with suppress(PaneError):  # not every model answers every kind
            request()

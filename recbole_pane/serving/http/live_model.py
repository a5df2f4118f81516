"""The model that a server answers from, which follows its file."""

import asyncio
from logging import getLogger
from pathlib import Path

from recbole_pane.errors import describe_failure
from recbole_pane.output.files import PathLike
from recbole_pane.serving.http.bodies import MOST_USERS
from recbole_pane.serving.recommender import Recommender
from recbole_pane.serving.served_model import ServedModel

logger = getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 0.25
_SCORES_TO_WARM_UP = 2**22  # enough to load the compiled kernels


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
        """A first request proves the model, and builds what later ones need."""
        recommender = Recommender.load(self._path, self._device)
        model = recommender.model
        first = model.has_taste.argmax(0, keepdims=True)
        n_users = min(MOST_USERS, 1 + _SCORES_TO_WARM_UP // len(model.item_ids))
        recommender.recommend(model.user_ids.texts(first).tolist() * n_users, unknown="popular")
        return model

    def _file_stamp(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

"""What a run's model file holds, and when it is written."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from recbole_pane.data.dataset import SignedDataset
from recbole_pane.errors import PaneError
from recbole_pane.settings.config import plain_settings
from recbole_pane.storage.model_file import write_model_file

# Training runs this many times as long as the last save took before it saves again.
_WORK_PER_SAVE = 30


@dataclass
class Progress:
    """All that decides how a run goes on, besides its weights and its optimiser."""

    epochs_done: int = 0
    best_epochs: int = 0
    best_score: float | None = None
    best_result: dict[str, float] | None = None
    checks_without_gain: int = 0
    curve: list[list[float]] = field(default_factory=list)  # epochs, seconds, validation score


def snapshot(model: Any) -> dict[str, Any]:
    weights = {name: value.detach().clone() for name, value in model.state_dict().items()}
    return {"state_dict": weights, "other_parameter": model.other_parameter()}


def restore(model: Any, saved: Mapping[str, Any]) -> None:
    try:
        model.load_state_dict(saved["state_dict"])
    except RuntimeError as error:
        raise PaneError(
            "The saved weights do not fit these settings and data: "
            f"{str(error).splitlines()[-1].strip()}"
        ) from error
    model.load_other_parameter(saved["other_parameter"])


def describe_data(config: Any, train: Any, valid: Any | None) -> dict[str, Any]:
    """The ids, and each user's history: the rows that the test would mask."""
    if not isinstance(train, SignedDataset):
        return {}
    history = train.rows
    if valid is not None and (config["mask_valid"] or config["refit"]):
        history = history.joined(valid.rows)
    return {
        "users": train.names(train.uid_field),
        "items": train.names(train.iid_field),
        "history": history.columns(),
        "thresholds": train.thresholds and asdict(train.thresholds),
        "fingerprint": train.rows.fingerprint(),
    }


def check_same_data(saved: Mapping[str, Any], train: Any) -> None:
    if "fingerprint" in saved and (
        saved["fingerprint"] != train.rows.fingerprint()
        or saved["users"] != train.names(train.uid_field)
        or saved["items"] != train.names(train.iid_field)
    ):
        raise PaneError(
            "The training rows are not the ones that the model file was trained on. The data, "
            "the seed, the split or a threshold has changed."
        )


class CheckpointWriter:
    def __init__(self, path: str, config: Any, data: Mapping[str, Any]) -> None:
        self._path = Path(path)
        self._fixed = {"model": config["model"], "config": plain_settings(config), **data}
        self._next_due = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next_due

    def write(self, contents: Mapping[str, Any]) -> None:
        start = time.monotonic()
        write_model_file(self._path, {**self._fixed, **contents})
        self._next_due = start + _WORK_PER_SAVE * (time.monotonic() - start)

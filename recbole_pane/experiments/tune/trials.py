"""A sweep's record on disk, from which it carries on after an interruption."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from recbole_pane.errors import PaneError
from recbole_pane.output.files import write_text

FINISHED = "finished"
STOPPED = "stopped early"
FAILED = "failed"
UNFINISHED = "unfinished"


@dataclass
class Trial:
    """One point of a search, and what became of it."""

    number: int
    settings: dict[str, Any]
    status: str = UNFINISHED
    scores: list[float] = field(default_factory=list)  # the best so far, at each report
    epochs: int = 0
    seconds: float = 0.0
    error: str = ""

    @property
    def score(self) -> float | None:
        return self.scores[-1] if self.scores and self.status != FAILED else None


def best_trial(trials: list[Trial], sign: int) -> Trial | None:
    """The first of `trials` with the best score, which is the highest if `sign` is 1."""
    scored = [trial for trial in trials if trial.score is not None]
    return max(scored, key=lambda trial: sign * trial.scores[-1], default=None)


class TrialLog:
    """The trials in `folder`, which must be those of the sweep with this `identity`."""

    def __init__(self, folder: Path, identity: str) -> None:
        self._path = folder / "sweep.json"
        self._identity = identity
        self.trials: list[Trial] = self._read() if self._path.exists() else []

    def _read(self) -> list[Trial]:
        try:
            saved = json.loads(self._path.read_text(encoding="utf-8"))
            identity = saved["identity"]
            trials = [Trial(**fields) for fields in saved["trials"]]
        except (ValueError, KeyError, TypeError) as error:
            raise PaneError(f"{self._path} is damaged. Choose another --output.") from error
        if identity != self._identity:
            raise PaneError(
                f"{self._path.parent} holds a sweep with other settings, data, code, space or "
                "search. Choose another --output."
            )
        return trials

    def save(self) -> None:
        trials = [asdict(trial) for trial in self.trials]
        saved = {"version": 1, "identity": self._identity, "trials": trials}
        write_text(self._path, json.dumps(saved, indent=1))

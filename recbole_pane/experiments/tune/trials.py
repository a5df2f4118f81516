"""A sweep's record on disk, from which it carries on after an interruption."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from recbole_pane.errors import PaneError
from recbole_pane.files import write_text

FINISHED, STOPPED, FAILED, UNFINISHED = "finished", "stopped early", "failed", "unfinished"


@dataclass
class Trial:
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


class TrialLog:
    def __init__(self, folder: Path, identity: str) -> None:
        self._path, self._identity = folder / "sweep.json", identity
        self.trials: list[Trial] = []
        if self._path.exists():
            try:
                saved = json.loads(self._path.read_text(encoding="utf-8"))
                is_same, self.trials = (
                    saved["identity"] == identity,
                    [Trial(**t) for t in saved["trials"]],
                )
            except (ValueError, KeyError, TypeError) as error:
                raise PaneError(f"{self._path} is damaged. Choose another --output.") from error
            if not is_same:
                raise PaneError(
                    f"{folder} holds a sweep with other settings, data or space. Choose another "
                    "--output."
                )

    def save(self) -> None:
        trials = [asdict(trial) for trial in self.trials]
        write_text(
            self._path,
            json.dumps({"version": 1, "identity": self._identity, "trials": trials}, indent=1),
        )

    def best(self, bigger: bool) -> Trial | None:
        scored = [trial for trial in self.trials if trial.score is not None]
        return (max if bigger else min)(scored, key=lambda trial: trial.scores[-1], default=None)

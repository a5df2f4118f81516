"""How far a run has come, and whether it should stop."""

from dataclasses import dataclass, field

from torch import Tensor


@dataclass
class Progress:
    """All that decides how a run goes on, besides its weights and its optimiser."""

    epochs_done: int = 0
    best_epochs: int = 0
    best_score: float | None = None
    best_result: dict[str, float] | None = None
    checks_without_gain: int = 0
    curve: list[list[float]] = field(default_factory=list)  # epochs, seconds, validation score
    at_last_gain: Tensor | None = None  # each validation user's value, higher being better

    def record(self, result: dict[str, float], score: float, sign: int) -> bool:
        """Whether `score` is the best so far. `sign` is −1 where lower is better."""
        is_best = self.best_score is None or sign * score >= sign * self.best_score
        if is_best:
            self.best_score = score
            self.best_result = result
            self.best_epochs = self.epochs_done
        return is_best

    def count_gain(self, is_best: bool, values: Tensor | None, noise: float) -> None:
        """A best score is a gain if it beats the last one by `noise` standard errors."""
        has_gained = is_best
        if is_best and noise and values is not None and self.at_last_gain is not None:
            has_gained = is_beyond_noise(values - self.at_last_gain, noise)
        self.checks_without_gain = 0 if has_gained else self.checks_without_gain + 1
        if has_gained and noise:
            self.at_last_gain = values


def is_beyond_noise(gains: Tensor, n_errors: float) -> bool:
    gains = gains[~gains.isnan()]
    return len(gains) > 1 and bool(gains.mean() > n_errors * gains.std() / len(gains) ** 0.5)

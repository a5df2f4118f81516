"""How far a run has come, and whether it should stop."""

from dataclasses import dataclass, field

from torch import Tensor

_CLEAR_OF_CHANCE = 3.0  # standard errors
_CLIMB = 1.05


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
    is_untrained: bool = False  # whether every validation so far has ranked no better than chance
    lead_at_last_climb: float = 0.0
    has_climbed: bool = False  # whether the last lead over chance was `_CLIMB` times that

    def record(
        self, result: dict[str, float], score: float, sign: int, lead: Tensor | None = None
    ) -> bool:
        """Whether `score` is the best so far.

        Random lists hold hardly any dislikes, so by a signed metric they can beat a model that has
        begun to learn. An epoch clearly above chance therefore outranks one that is not.
        And while the lead climbs, the dislikes that come with the likes do not stop the run.

        Args:
            result: The validation's metrics.
            score: The one that decides.
            sign: −1 where lower is better.
            lead: Under a signed metric, each user's nDCG less that of a random list.
        """
        is_untrained = lead is not None and not is_beyond_noise(lead, _CLEAR_OF_CHANCE)
        mean_lead = 0.0 if lead is None else float(lead.nanmean())
        self.has_climbed = mean_lead > _CLIMB * self.lead_at_last_climb
        if self.has_climbed:
            self.lead_at_last_climb = mean_lead
        if self.best_score is None:
            is_best = True
        elif is_untrained != self.is_untrained:
            is_best = not is_untrained
            if is_best:
                self.at_last_gain = None
        else:
            is_best = sign * score >= sign * self.best_score
        if is_best:
            self.is_untrained = is_untrained
            self.best_score = score
            self.best_result = result
            self.best_epochs = self.epochs_done
        return is_best

    def count_gain(self, is_best: bool, values: Tensor | None, noise: float) -> None:
        """A best score is a gain if it beats the last one by `noise` standard errors."""
        has_gained = is_best
        if is_best and noise and values is not None and self.at_last_gain is not None:
            has_gained = is_beyond_noise(values - self.at_last_gain, noise)
        if has_gained or self.has_climbed or self.is_untrained:
            self.checks_without_gain = 0
        else:
            self.checks_without_gain += 1
        if has_gained and noise:
            self.at_last_gain = values


def is_beyond_noise(gains: Tensor, n_errors: float) -> bool:
    gains = gains[~gains.isnan()]
    return len(gains) > 1 and bool(gains.mean() > n_errors * gains.std() / len(gains) ** 0.5)

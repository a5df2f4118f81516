"""Gives every model the same search, and says what each model was given."""

from collections.abc import Mapping
from dataclasses import replace

from recbole_pane.experiments.compare.entrants import Entrant
from recbole_pane.experiments.job import Job
from recbole_pane.experiments.tune.default_space import default_space
from recbole_pane.experiments.tune.sweep import Sweep
from recbole_pane.settings.config import plain_settings

UNTUNED = "none"


def equal_sweep(job: Job, trials: int) -> Sweep | None:
    """A search of `trials` trials that leaves the `job`'s size alone; None with nothing to tune."""
    space = {
        name: dimension
        for name, dimension in default_space(job).items()
        if not name.endswith("embedding_size")
    }
    # The filter comes after training, so a model and its filtered control share one search.
    unfiltered = replace(job, controls=job.controls._replace(bias_filter=False))
    return Sweep(unfiltered, space, "bayes", trials) if space else None


def describe_tuning(entrant: Entrant, n_trials: int | None) -> str:
    """How the `entrant` was tuned. `n_trials` is None if no search was asked for."""
    phrases = []
    if _takes_tuned_settings(entrant.job):
        phrases.append("the data set's tuned settings")
    if n_trials is not None:
        phrases.append(f"best of {n_trials} trials" if n_trials else "nothing to search")
    if entrant.own:
        pairs = ", ".join(f"{name}={value}" for name, value in entrant.own.items())
        phrases.append(f"own settings ({pairs})")
    return " and ".join(phrases) or UNTUNED


def fairness_note(entrants: list[Entrant], tuning: Mapping[str, str]) -> str:
    """Sentences for every table, from the `entrants` and each label's `describe_tuning`."""
    sentences = []
    if any(entrant.job.effective.tuned for entrant in entrants):
        sentences.append("The setting tuned is on.")
    if set(tuning.values()) == {UNTUNED}:
        sentences.append("No model was tuned.")
    else:
        described = [(entrant, tuning[entrant.label]) for entrant in entrants]
        sentences.append(f"Tuning: {_grouped(described)}.")
    sizes = [
        (entrant, str(entrant.job.effective.embedding_size))
        for entrant in entrants
        if entrant.job.effective.embedding_size and not _varies_size(entrant)
    ]
    if len({size for _, size in sizes}) > 1:
        sentences.append(f"Embedding sizes differ: {_grouped(sizes)}.")
    controls = [(each, name) for each in entrants for name in each.job.controls.in_force]
    if controls:
        sentences.append(f"Controls: {_grouped(controls)}.")
    return " ".join(sentences)


def _takes_tuned_settings(job: Job) -> bool:
    if not job.effective.tuned:
        return False
    untuned = plain_settings(job.with_settings({"tuned": False}).config())
    return plain_settings(job.config()) | {"tuned": False} != untuned


def _varies_size(entrant: Entrant) -> bool:
    return entrant.point is not None and entrant.point.setting == "embedding_size"


def _grouped(described: list[tuple[Entrant, str]]) -> str:
    """As in "64 for A, B; 256 for C". The points of a line go by the line's label."""
    labels: dict[str, list[str]] = {}
    for entrant, text in described:
        label = entrant.point.line if entrant.point else entrant.label
        labels.setdefault(text, []).append(label)
    return "; ".join(
        f"{text} for {', '.join(dict.fromkeys(each))}" for text, each in labels.items()
    )

"""The note under every table: how a comparison was measured, and what each model was given."""

from collections.abc import Mapping

from recbole.data.dataset import Dataset

from recbole_pane.experiments.compare.entrants import Entrant
from recbole_pane.experiments.job import Job
from recbole_pane.experiments.job_settings import JobSettings
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.settings.config import plain_settings

UNTUNED = "none"


def describe_protocol(settings: JobSettings, train: Dataset, n_folds: int, seeds: range) -> str:
    """The ground truth, the split, the candidates, what chose the epoch, and the runs."""
    truth = "Protocol: RecBole's stock one."
    if isinstance(train, SignedDataset):
        truth = train.describe_protocol()
    mode = settings.eval_args["mode"]["test"]
    candidates = {"full": "all items", "labeled": "the held-out pairs"}.get(mode, mode)
    folds = f", on each of {n_folds} folds" if n_folds > 1 else ""
    return (
        f"{truth} Split: {_split(settings)}. Candidates: {candidates}. Chosen on validation "
        f"{settings.valid_metric}{', then refitted' if settings.refit else ''}. "
        f"Seeds: {', '.join(map(str, seeds))}{folds}. Device: {settings.device}."
    )


def _split(settings: JobSettings) -> str:
    if settings.benchmark_filename:
        return "the data set's own"
    if settings.folds:
        return "cross-validation"
    eval_args = settings.eval_args
    order = "by time" if eval_args["order"] == "TO" else "at random"
    if "RS" not in eval_args["split"]:
        return f"leave-one-out {order}"
    shares = ":".join(f"{share:g}" for share in eval_args["split"]["RS"])
    rows = "each user's" if eval_args["group_by"] == "user" else "all"
    return f"{shares} of {rows} rows, {order}"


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

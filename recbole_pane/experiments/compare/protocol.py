"""How a comparison was measured, in words, for the note under every table."""

from recbole.data.dataset import Dataset

from recbole_pane.experiments.job_settings import JobSettings
from recbole_pane.protocol.dataset import SignedDataset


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

"""Search a model's settings, then test the winner once."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

import yaml
from recbole.data.dataset import Dataset

from recbole_pane.experiments.identity import data_identity, job_identity
from recbole_pane.experiments.job import Job, new_job
from recbole_pane.experiments.options import Search, TuneOptions
from recbole_pane.experiments.tune.cluster import cluster_for
from recbole_pane.experiments.tune.default_space import default_space
from recbole_pane.experiments.tune.sweep import Sweep
from recbole_pane.models.registry import Model
from recbole_pane.output.files import PathLike, write_text
from recbole_pane.output.results import write_result
from recbole_pane.settings.checks import check_path
from recbole_pane.settings.config import ConfigFiles, file_list, merged_settings, plain_settings
from recbole_pane.settings.space import read_space
from recbole_pane.system.host import host_preserved
from recbole_pane.training.accepted_settings import check_own_settings
from recbole_pane.training.outputs import check_outputs

_OF_THIS_MACHINE = {"model", "dataset", "data_path", "checkpoint_dir", "gpu_id", "use_gpu"}
_FILES = ("best.yaml", "trials.csv", "settings.png", "result.json", "sweep.json", "model.npz")


class TuneResult(TypedDict):
    """What `tune` returns, and result.json holds."""

    identity: str  # a digest of the winner's settings, code and data
    test_result: dict[str, float]
    model_file: str
    best_settings: dict[str, Any]
    best_valid_score: float
    default_score: float | None  # None if the defaults' trial failed


@host_preserved()
def tune(
    model: Model,
    dataset: str,
    output: PathLike,
    config_files: ConfigFiles = None,
    config_dict: Mapping[str, Any] | None = None,
    *,
    trials: int | None = None,
    space: PathLike | Mapping[str, Any] | None = None,
    search: Search = "bayes",
    time_budget: float | None = None,
    ray_address: str | None = None,
    parallel: int | None = None,
    **settings: Any,
) -> TuneResult:
    """Search a model's settings on validation rows, and test the winner once.

    Args:
        model: A model's name, "my_module.MyModel", or a class.
        dataset: The data set's name.
        output: The folder for best.yaml, trials.csv, settings.png, result.json and model.npz.
            A later call with the same folder carries on from the trials that have ended.
        config_files: YAML files of settings.
        config_dict: Settings, which override the files.
        trials: How many to run; by default 20, or the whole grid.
        space: A YAML or .hyper file, or a dict in the YAML's form; by default the model's own.
        search: "bayes", "random" or "grid".
        time_budget: Seconds after which the search ends.
        ray_address: A Ray cluster to join, in place of a private one on loopback.
        parallel: Trials at once; by default one a CPU, or four a GPU.
        settings: Further settings, which override `config_dict`.

    Returns:
        The best settings, their validation score and the defaults', and their test result.
    """
    options = TuneOptions.read(locals())
    check_path("output", output)
    folder = Path(output)
    job = new_job(model, dataset, config_files, merged_settings(config_dict, settings))
    check_own_settings(job.config(), job.settings)
    check_outputs(folder, _FILES, job.config(), *file_list(config_files), space)
    searched = default_space(job) if space is None else read_space(space)
    sweep = Sweep(job, searched, options)

    parts = job.split()
    with cluster_for(job, options) as cluster:
        tried = sweep.run(parts, folder, cluster)
    best = sweep.best(tried)

    winner = job.with_settings(best.settings)
    _write_settings(folder / "best.yaml", winner)
    identity = job_identity(winner, data_identity(parts))
    model_file = folder.absolute() / "model.npz"
    test_result = _earlier_test(folder / "result.json", identity)
    if test_result is None or not model_file.exists():
        test_result = _train_and_test(winner, parts, model_file)
    result = TuneResult(
        identity=identity,
        test_result=test_result,
        model_file=str(model_file),
        best_settings=best.settings,
        best_valid_score=best.scores[-1],
        default_score=tried[0].score,
    )
    write_result(folder / "result.json", result)
    return result


def _write_settings(path: Path, job: Job) -> None:
    given = job.given.keys() - _OF_THIS_MACHINE
    chosen = {name: value for name, value in plain_settings(job.config()).items() if name in given}
    write_text(path, yaml.safe_dump(chosen, allow_unicode=True))


def _earlier_test(path: Path, identity: str) -> dict[str, float] | None:
    try:
        earlier = json.loads(path.read_text(encoding="utf-8"))
        return earlier["test_result"] if earlier["identity"] == identity else None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def _train_and_test(job: Job, parts: list[Dataset], model_file: Path) -> dict[str, float]:
    trainer, loaders = job.trainer(parts)
    trainer.saved_model_file = str(model_file)
    show_progress = job.effective.show_progress
    trainer.fit(loaders.train, loaders.valid, verbose=False, show_progress=show_progress)
    return trainer.evaluate(loaders.test)

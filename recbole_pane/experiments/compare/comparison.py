"""Several models on the same splits, seeds and candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from recbole_pane.errors import PaneError
from recbole_pane.experiments.compare.entrants import Models, Vary, read_entrants
from recbole_pane.experiments.compare.report import (
    FILES,
    write_combined_table,
    write_overview,
    write_report,
)
from recbole_pane.experiments.compare.study import FOLD_MARK, Study
from recbole_pane.experiments.options import CompareOptions
from recbole_pane.experiments.tune.cluster import cluster_for
from recbole_pane.output.files import PathLike
from recbole_pane.settings.checks import check_path
from recbole_pane.settings.config import ConfigFiles, file_list, merged_settings
from recbole_pane.system.host import host_preserved
from recbole_pane.training.outputs import check_outputs


@dataclass(frozen=True)
class Comparison:
    """What `compare` returns.

    Attributes:
        results: A row for each run, as in results.csv.
        failures: The reason for each run that failed.
        summary: A row for each model and metric, as in table.csv.
    """

    results: pd.DataFrame
    failures: dict[str, str]
    summary: pd.DataFrame


@host_preserved()
def compare(
    models: Models,
    dataset: str | Sequence[str],
    output: PathLike,
    config_files: ConfigFiles = None,
    config_dict: Mapping[str, Any] | None = None,
    *,
    seeds: int = 1,
    folds: int = 1,
    trials: int | None = None,
    vary: Vary | None = None,
    keep: str | Sequence[str] = (),
    ray: bool = False,
    ray_address: str | None = None,
    parallel: int | None = None,
    **settings: Any,
) -> Comparison:
    """Run several models on the same splits, and write tables, plots and a page.

    Args:
        models: A list of "[LABEL=]MODEL[:name=value,…]" or of classes, or a dict from labels to
            settings with a `model`. A model is a name, "my_module.MyModel" or a class.
        dataset: A data set's name, or a list of names. Each of several gets a folder in `output`.
        output: The folder to write to. Finished runs are kept there, and are not repeated.
        config_files: YAML files of settings.
        config_dict: Settings, which override the files. Each goes to the models that have it.
        seeds: Runs of each model on each split, with seeds from `seed` upwards.
        folds: Cross-validate in this many folds, or fill "{fold}" in the data set's name.
        trials: First tune each model with this many trials, on each fold's validation rows.
        vary: The values to try for each setting, one setting at a time: {"n_layers": [1, 2]}.
        keep: "lists" writes each run's test lists to lists.csv, and "models" keeps each run's model
            file under models/. A list may name both.
        ray: Spread the runs over Ray.
        ray_address: A Ray cluster to join, in place of a private one on loopback.
        parallel: Runs at once on Ray; by default one a CPU, or four a GPU.
        settings: Further settings, which override `config_dict`.

    Returns:
        The table of runs, its summary, and the failures.
    """
    check_path("output", output)
    keep = list(keep) if isinstance(keep, list | tuple) else [keep]  # type: ignore[list-item]
    options = CompareOptions.read(locals())
    settings = merged_settings(config_dict, settings)
    folder = Path(output)
    places = _report_folders(folder, dataset)

    studies = []
    for name, place in places.items():
        entrants = read_entrants(models, name.replace(FOLD_MARK, "1"), config_files, settings, vary)
        studies.append(Study(name, entrants, options))
        for each in (folder, place):
            check_outputs(each, FILES, entrants[0].job.config(), *file_list(config_files))

    outcomes = []
    reports = []
    with cluster_for(studies[0].entrants[0].job, options) as cluster:
        for study in studies:
            outcome = study.run(folder, cluster)
            outcomes.append(outcome)
            reports.append(write_report(places[study.dataset], outcome, "lists" in options.keep))
    write_combined_table(folder, outcomes)
    report = reports[0] if len(reports) == 1 else write_overview(folder, reports)
    return Comparison(report.results, report.failures, report.summary)


def _report_folders(folder: Path, dataset: str | Sequence[str]) -> dict[str, Path]:
    names = dataset if isinstance(dataset, list | tuple) else [dataset]
    are_names = bool(names) and all(isinstance(name, str) for name in names)
    if not are_names or len(set(names)) < len(names):
        raise PaneError("--dataset must name at least one data set, and each only once.")
    if len(names) == 1:
        return {str(names[0]): folder}
    return {name: folder / quote(name, safe="{}") for name in map(str, names)}

"""The tables that programs read."""

from collections.abc import Mapping

import pandas as pd
import pyarrow as pa

from recbole_pane.experiments.compare.outcome import Outcome, Record, Records, Run

_SENSITIVITY = ["model", "setting", "value", "metric", "seeds", "mean", "std", "tuning"]


def results_frame(records: Records) -> pd.DataFrame:
    """A row for each of the `records`: its run, its metrics, its costs and its training."""
    rows = [
        run._asdict()
        | record["test"]
        | {name: round(cost, 2) for name, cost in record["costs"].items()}
        | record["training"]
        | {name: record[name] for name in ("n_users", "model_file") if name in record}
        for run, record in records.items()
    ]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=Run._fields)


def user_values(record: Record) -> pd.DataFrame:
    """The `record`'s test users, by id, with their activity and their metrics."""
    columns = {"activity": record["activity"], **record["per_user"]}
    ids = pd.Index(record["users"].to_pandas(), name="user_id")
    return pd.DataFrame({name: column.numpy() for name, column in columns.items()}, ids)


def users_frame(records: Records) -> pd.DataFrame:
    """A row for each test user of each of the `records` that has figures for users."""
    by_run = {
        tuple(run): user_values(record) for run, record in records.items() if "per_user" in record
    }
    if not by_run:
        return pd.DataFrame(columns=[*Run._fields, "user_id", "activity"])
    return pd.concat(by_run, names=Run._fields).reset_index()


def lists_frame(records: Records) -> pd.DataFrame:
    """A row for each place of each test user's list, in each of the `records`."""
    by_run = {}
    for run, record in records.items():
        items = record["lists"]["items"].numpy()
        users, places = items.nonzero()
        columns = {
            "user_id": record["users"].take(users),
            "rank": places + 1,
            "item_id": record["lists"]["ids"].take(items[users, places]),
        }
        by_run[tuple(run)] = pa.table(columns).to_pandas()
    return pd.concat(by_run, names=Run._fields).reset_index(list(Run._fields))


def sensitivity_frame(outcome: Outcome) -> pd.DataFrame:
    """Each metric at each point of the `outcome`. The spread is of the seeds' means over folds.

    A model that is not varied has no setting and no value.
    """
    rows = []
    results = results_frame(outcome.records)
    metrics = dict.fromkeys(name for record in outcome.records.values() for name in record["test"])
    for label, runs in results.groupby("model", sort=False):
        point = outcome.points.get(str(label), (label, None, None))
        for metric in metrics:
            by_seed = runs.groupby("seed")[metric].mean()
            figures = [len(by_seed), by_seed.mean(), by_seed.std()]
            rows.append([*point, metric, *figures, outcome.tuning[str(label)]])
    # As objects, or pandas would turn whole values into floats.
    frame = pd.DataFrame(rows, columns=_SENSITIVITY, dtype=object)
    return frame.astype({"mean": float, "std": float})


def with_tuning(frame: pd.DataFrame, outcome: Outcome) -> pd.DataFrame:
    """The `frame` with a last column that says how each row's model was tuned in `outcome`."""
    return frame.assign(tuning=frame["model"].map(outcome.tuning))


def with_groups(summary: pd.DataFrame, groups: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The `summary` with further columns, such as mean_new, for the summaries of `groups`."""
    for name, group in groups.items():
        figures = group.drop(columns=["runs", "samples"])
        summary = summary.merge(figures, "left", ["model", "metric"], suffixes=("", f"_{name}"))
    return summary


def stacked(by_dataset: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The frames of `by_dataset` as one, with the data set in a first column."""
    whole = pd.concat(by_dataset, names=["dataset"]).reset_index(level="dataset")
    return whole.reset_index(drop=True)

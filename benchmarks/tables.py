"""The tables of the README and of docs/results.md, from the studies' outputs."""

import json
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
from peers import score_lists
from studies import FOLD_1_MODELS

PLOTS = {"ml-1m-dislikes.png": "folds/dislikes.png", "sensitivity.png": "sensitivity/vary.png"}
_FOLD_1 = list(FOLD_1_MODELS)
_TIMED = ["ml-1m-timed", "movietweetings"]
_LOGS = ["retail", *_TIMED]
_SASREC = {"ml-1m-ordered": 0.182, "toys": 0.058}
_SCENARIOS = {
    "next, by next": "The next like, by `next`",
    "next, by discover": "The next like, by `discover`",
    "again": "Repeats, by `again`",
}
_CATALOGUES = {
    "PANEGNN": "No catalogue",
    "with the catalogue": "With the catalogue",
    "with its rows shuffled": "With its rows shuffled",
}
_METRICS = {
    "precision": "P",
    "recall": "Recall",
    "ndcg": "nDCG",
    "dislike": "Dislike",
    "signedndcg": "SignedNDCG",
    "dislikeauc": "DislikeAUC",
    "userdislikeauc": "UserDislikeAUC",
}
_MODELS = {
    "PANEGNN:recipe=paper": "PANEGNN, paper recipe",
    "SASRec:loss_type=CE": "SASRec, cross-entropy",
}
_PUBLISHED_FOLD_1 = "Pone-GNN, as published"
_STOCK_PUBLISHED = {"LightGCN": (0.1861, 0.2538), "SGL": (0.1889, 0.2505), "NCL": (0.2021, 0.2702)}
_SETTINGS = {
    ",": ", ",
    "all_ratings=True": "all ratings",
    "bias_filter=True": "bias filter",
    "variant=": "variant ",
    ":": ", ",
}


@dataclass(frozen=True)
class Outputs:
    folder: Path
    data_path: Path

    def _of_compare(self, name, studies):
        table = pd.concat(pd.read_csv(self.folder / study / name) for study in studies)
        return table.assign(model=table["model"].map(_model_name))

    def summary(self, *studies):
        """Those of `compare`, one under another."""
        return self._of_compare("table.csv", studies)

    def runs(self, *studies):
        return self._of_compare("results.csv", studies)

    def lists(self, *studies):
        return self._of_compare("lists.csv", studies)

    def means(self, *studies):
        return _by_model(self.summary(*studies), "mean")

    def figures(self, study):
        """What one of the scripts printed."""
        return pd.read_csv(self.folder / study / "output.txt", index_col=0)

    def test_result(self, study):
        return json.loads((self.folder / study / "result.json").read_text())["test_result"]


def _model_name(label):
    if label in _MODELS:
        return _MODELS[label]
    if not re.search(r":\w+=", label):
        return label
    for setting, words in _SETTINGS.items():
        label = label.replace(setting, words)
    return label


def _metric_name(metric):
    name, at, k = metric.partition("@")
    return _METRICS[name] + at + k


def _by_model(summary, column):
    table = summary.pivot(index="model", columns="metric", values=column)
    return table.loc[summary["model"].unique()]


def _markdown(cells, corner):
    rows = [[corner, *cells.columns], *([name, *row] for name, row in cells.iterrows())]
    lines = ["| " + " | ".join(map(str, row)) + " |\n" for row in rows]
    return lines[0] + "|---" * len(rows[0]) + "|\n" + "".join(lines[1:])


def _plain(values, corner, form="{:.4f}"):
    return _markdown(values.map(form.format, na_action="ignore").fillna(""), corner)


def _bolded(means):
    """The best of each column is bold."""
    means = means.round(4)
    cells = means.map("{:.4f}".format, na_action="ignore").fillna("")
    for column in means:
        best = means[column].min() if "Dislike@" in column else means[column].max()
        cells[column] = cells[column].mask(means[column] == best, "**" + cells[column] + "**")
    return cells


def _ranked(means):
    return _markdown(_bolded(means), "Model")


def _with_caps(cells, runs):
    """‡ marks a model that reached its last epoch before its stopping rule ended it."""
    capped = runs.loc[runs["at_cap"].eq(True), "model"]
    return _markdown(cells.rename({name: f"{name} ‡" for name in capped}), "Model")


def _comparison(studies, metrics, outputs, has_spreads=True):
    summary = outputs.summary(*studies)
    means, spreads = (
        _by_model(summary, column)[metrics].rename(columns=_metric_name)
        for column in ("mean", "std")
    )
    cells = _bolded(means)
    if has_spreads:
        cells += spreads.map(" ± {:.4f}".format, na_action="ignore").fillna("")
    return _with_caps(cells, outputs.runs(*studies))


def _with_training(cells, runs):
    """Of one run a model."""
    by_model = runs.set_index("model")
    cells["Best epoch"] = by_model["best_epoch"].map("{:.0f}".format, na_action="ignore")
    cells["Training (s)"] = by_model["train_seconds"].map("{:,.0f}".format)
    return _with_caps(cells.fillna(""), runs)


def _both_ground_truths(outputs):
    path = outputs.data_path / "ml-1m-fold1" / "ml-1m-fold1.test.inter"
    test = pd.read_csv(path, sep="\t", names=["user", "item", "rating"], header=0)
    rows = {
        model: {
            f"{_METRICS[metric]}@10, {stars}+ stars": score_lists(lists, test, stars, 10)[metric]
            for stars in (4, 3)
            for metric in ("recall", "ndcg")
        }
        for model, lists in outputs.lists(*_FOLD_1).groupby("model", sort=False)
    }
    cells = _bolded(pd.DataFrame(rows).T)
    # Its code counts three stars as a hit, and picks the epoch on the test rows.
    cells.loc[_PUBLISHED_FOLD_1, "nDCG@10, 3+ stars"] = "0.3816"
    return _with_training(cells, outputs.runs(*_FOLD_1))


def _leave_one_out(outputs):
    means = outputs.means("leave-one-out")[["recall@10", "ndcg@10"]].rename(columns=_metric_name)
    return _with_training(_bolded(means), outputs.runs("leave-one-out"))


def _stock(outputs):
    rows = {}
    for model, (recall, ndcg) in _STOCK_PUBLISHED.items():
        ours = outputs.test_result(f"stock-{model}")
        rows[model] = {
            "Recall@10": ours["recall@10"],
            "Recall@10, published": recall,
            "nDCG@10": ours["ndcg@10"],
            "nDCG@10, published": ndcg,
        }
    return _plain(pd.DataFrame(rows).T, "Model")


def _signed(k):
    return [f"{name}@{k}" for name in ("recall", "ndcg", "dislike", "signedndcg")] + [
        "userdislikeauc"
    ]


def _headline(outputs):
    """Each column's strongest rival is shown, with PANEGNN, ALS and popularity."""
    means = outputs.means("folds")[["ndcg@10", "signedndcg@10"]].rename(columns=_metric_name)
    rivals = means[~means.index.str.startswith("PANEGNN")]
    return _ranked(means.loc[list(dict.fromkeys(["PANEGNN", *rivals.idxmax(), "ALS", "Pop"]))])


def _windows(outputs):
    return pd.DataFrame({name: outputs.figures(f"window-{name}").loc["mean"] for name in _LOGS})


def _next_window(outputs):
    names = ["PANEGNN", "ALS × trend", "ALS", "RecentPop", "Pop"]
    return _ranked(_windows(outputs).loc[names])


def _window_rows(names, corner, outputs):
    return _plain(_windows(outputs).loc[list(names)].rename(names), corner)


def _unrated(outputs):
    names = {"PANEGNN": "PANEGNN", "PANEGNN, gamma 0": "PANEGNN, `--gamma 0`", "LightFM": "LightFM"}
    return _ranked(outputs.figures("unrated")[list(names)].rename(columns=names).T)


def _seeds(outputs):
    figures = _windows(outputs).filter(regex=r"^(PANEGNN|seed \d+)$", axis=0)
    gaps = (figures / figures.mean() - 1).abs().max()
    return _plain(gaps.to_frame("The furthest of five seeds from their mean").T, "", "{:.1%}")


def _novelty(outputs):
    means = _windows(outputs)
    labels = {"nDCG": "nDCG@10", "coverage": "Coverage", "commonest": "Commonest"}
    rows = {
        f"{data}, {novelty}": {
            label: means.loc[f"{name} at novelty {novelty}", data] for name, label in labels.items()
        }
        for data in _LOGS
        for novelty in (0, 0.5, 1)
    }
    return _plain(pd.DataFrame(rows).T, "Data, novelty", "{:.3f}")


def _next_item(outputs):
    figures = pd.DataFrame(
        {name: outputs.figures(f"next-item-{name}")["value"] for name in _SASREC}
    )
    cells = _bolded(
        pd.DataFrame({"PANEGNN": figures.loc["ndcg@10"], "SASRec, published": _SASREC}).T
    )
    cells.loc["PANEGNN's seconds"] = figures.loc["seconds"].map("{:.0f}".format)
    return _markdown(cells, "nDCG@10")


def _updates(outputs):
    rows = {}
    for name in _LOGS:
        means = outputs.figures(f"window-{name}").loc["mean"]
        rows[name] = {
            "nDCG@10, of a fresh fit's": means["updated"] / means["PANEGNN"],
            "An update's time, of a fit's": means["update / fit time"],
        }
    return _plain(pd.DataFrame(rows).T, "Data", "{:.1%}")


def _behaviour(outputs):
    return pd.DataFrame({name: outputs.figures(f"behaviour-{name}")["value"] for name in _TIMED})


def _newcomers(outputs):
    figures = _behaviour(outputs)
    columns = {
        f"{name}, {length}": {
            model: figures.loc[f"{model} after {length}", name]
            for model in ("PANEGNN", "PANEGNN, no times", "Pop")
        }
        for name in _TIMED
        for length in (1, 3, 10)
    }
    return _ranked(pd.DataFrame(columns))


def _neighbours(outputs):
    names = {
        "nearest listed after one like": "In the top 10, after one like and nothing else",
        "nearest listed after one dislike": "In the top 10, after one dislike and nothing else",
        "nearest fall, new": "Fall when a new user dislikes their top item",
        "nearest rise, new": "Rise",
        "nearest fall, trained": "Fall when a trained user does",
        "nearest rise, trained": "Rise",
    }
    figures = _behaviour(outputs)
    columns = {
        f"{data}, `{scenario}`": [figures.loc[f"{name}, {scenario}", data] for name in names]
        for data in _TIMED
        for scenario in ("discover", "next")
    }
    shares = pd.DataFrame(columns, list(names.values()))
    return _plain(shares, "An item's three nearest", "{:.1%}")


def _sigformer(outputs):
    summary = outputs.summary("sigformer")
    summary = summary[summary["metric"].isin(["recall@20", "ndcg@20"])]
    means = summary.pivot(index="model", columns=["dataset", "metric"], values="mean")
    means.columns = [f"{name} {_metric_name(metric)}" for name, metric in means.columns]
    return _plain(means, "Model")


def _runs(studies, metrics, corner, outputs):
    results = pd.DataFrame({label: outputs.test_result(name) for label, name in studies.items()})
    return _plain(results.T[list(metrics)].rename(columns=metrics), corner)


def _views(outputs):
    figures = pd.concat({name: outputs.figures(f"views-{name}") for name in _TIMED})
    figures.index = [f"{name}, `view={views}`" for name, views in figures.index]
    cells = figures.map("{:.4f}".format)
    cells["verdicts lost"] = figures["verdicts lost"].map("{:g}".format)
    return _markdown(cells.rename(columns=str.capitalize), "Log")


def _lastfm(outputs):
    names = {"recall": "Recall@10", "ndcg": "nDCG@10"}
    return _ranked(outputs.figures("lastfm").rename(columns=names))


_PAPERS_METRICS = [f"{name}@{k}" for k in (5, 10, 15) for name in ("precision", "recall", "ndcg")]
_YELP = {"Defaults": "yelp-defaults"}
_IGMC = {name: f"igmc-{name}" for name in ("flixster", "douban", "ml-100k-u1")}

TABLES = {
    "headline": _headline,
    "fold-1-truths": _both_ground_truths,
    "fold-1": partial(_comparison, _FOLD_1, _PAPERS_METRICS),
    "fold-1-signed": partial(_comparison, _FOLD_1, _signed(10)[2:]),
    "folds": partial(_comparison, ["folds"], _PAPERS_METRICS, has_spreads=False),
    "folds-signed": partial(_comparison, ["folds"], [*_signed(10)[2:], "dislikeauc"]),
    "ml-100k": partial(_comparison, ["tuned-ml-100k"], _signed(10)),
    "amazon-music": partial(_comparison, ["tuned-amazon-music"], _signed(20)),
    "ablation": partial(_comparison, ["ablation"], _signed(10)),
    "ablation-sparse": partial(_comparison, ["ablation-sparse"], _signed(20)),
    "leave-one-out": _leave_one_out,
    "sigformer": _sigformer,
    "next-window": _next_window,
    "scenarios": partial(_window_rows, _SCENARIOS, "nDCG@10"),
    "catalogue": partial(_window_rows, _CATALOGUES, "nDCG@10"),
    "seeds": _seeds,
    "unrated": _unrated,
    "novelty": _novelty,
    "next-item": _next_item,
    "updates": _updates,
    "newcomers": _newcomers,
    "neighbours": _neighbours,
    "yelp": partial(_runs, _YELP, {"recall@20": "Recall@20", "ndcg@20": "nDCG@20"}, "PANEGNN"),
    "lastfm": _lastfm,
    "views": _views,
    "stock": _stock,
    "igmc": partial(_runs, _IGMC, {"rmse": "RMSE"}, "Data"),
    "transfer": lambda outputs: _plain(outputs.figures("igmc-transfer"), "RMSE"),
}

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import flags, write_dataset
from scipy import stats

import recbole_pane
from recbole_pane import PaneError
from recbole_pane.cli.main import main
from recbole_pane.experiments.compare import run_cache
from recbole_pane.experiments.compare.report.statistics import holm, paired_p


def test_a_comparison_writes_its_tables_and_page(toy):
    models = ["PANEGNN", "PANEGNN:variant=D,n_layers=1", "paper=PANEGNN:recipe=paper", "Pop"]
    words = [
        "compare",
        "--models",
        *models,
        "--dataset",
        "toy",
        "--output",
        "out",
        "--seeds=2",
        "--folds=2",
    ]
    assert main([*words, *flags(toy), "--embedding_size=16"]) == 0
    results = pd.read_csv("out/results.csv")
    assert list(results)[:4] == ["model", "seed", "fold", "recall@10"]
    assert results["model"].unique().tolist() == [*models[:2], "paper", "Pop"]
    assert len(results.drop_duplicates(["model", "seed", "fold"])) == 16
    alone = recbole_pane.run(
        "PANEGNN", "toy", **toy, embedding_size=16, folds=2, fold=2, seed=2021, split_seed=2020
    )
    assert (
        results.query("model == 'PANEGNN' and seed == 2021 and fold == 2")["ndcg@10"].item()
        == alone["test_result"]["ndcg@10"]
    )

    summary = pd.read_csv("out/table.csv").set_index(["model", "metric"])
    assert summary.loc[("Pop", "ndcg@10"), "mean"] == pytest.approx(results["ndcg@10"][-4:].mean())
    assert summary.loc[("Pop", "ndcg@10"), "p"] > 0.5
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == 3
    assert "://" not in page
    for text in (
        page,
        Path("out/table.md").read_text(encoding="utf-8"),
        Path("out/table.tex").read_text(),
    ):
        assert all(
            title in text for title in ("Paired tests", "Time and memory", "By user activity")
        )


def test_it_carries_on_without_repeating_a_run(toy, monkeypatch):
    started, measure = [], run_cache.measure_run

    def interrupted_once(job, parts):
        started.append((job.model, job.settings["seed"]))
        if len(started) == 2:
            raise KeyboardInterrupt
        return measure(job, parts)

    monkeypatch.setattr(run_cache, "measure_run", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        recbole_pane.compare(["Pop", "BPR"], "toy", "out", **toy)
    assert len(recbole_pane.compare(["Pop", "BPR"], "toy", "out", **toy).results) == 2
    recbole_pane.compare(["Pop", "BPR:learning_rate=0.1"], "toy", "out", **toy)
    assert [model for model, _ in started] == ["Pop", "BPR", "BPR", "BPR"]


def test_a_failing_model_is_reported_and_the_others_go_on(toy, capsys):
    words = [
        "compare",
        "--models",
        "SiReN:learning_rate=1e30",
        "Pop",
        "-d",
        "toy",
        "--output",
        "out",
    ]
    assert main([*words, *flags(toy)]) == 1
    assert "NaN" in capsys.readouterr().out
    assert pd.read_csv("out/results.csv")["model"].tolist() == ["Pop"]
    assert "Failed runs" in Path("out/report.html").read_text(encoding="utf-8")


def test_names_stay_text(ratings, tmp_path):
    label, name = r"=A1<script>|$\x_%", "<i>set"
    recbole_pane.compare(
        {label: {"model": "Pop"}, "EASE": {}}, name, "out", **write_dataset(tmp_path, name, ratings)
    )
    page, markdown, latex, csv = (
        Path("out", file).read_text(encoding="utf-8")
        for file in ("report.html", "table.md", "table.tex", "results.csv")
    )
    assert "<script>" not in page + markdown
    assert name not in page
    assert r"=A1&lt;script&gt;\|\$\\x\_%" in markdown
    assert r"=A1\textless{}script\textgreater{}\textbar{}\$\textbackslash{}x\_\%" in latex
    assert f"\n'{label}," in csv


@pytest.mark.parametrize(
    ("models", "settings", "message"),
    [
        (["IGMC", "Pop"], {}, "IGMC predicts ratings.*Pop ranks items"),
        (["Pop", "BPR:mask_valid=false"], {}, "same for every model"),
        (["Pop", "Pop"], {}, "label"),
        (["Pop", "BPR"], {"embeding_size": 3}, "embedding_size"),
        (["Pop", "LightGNC"], {}, "LightGCN"),
    ],
)
def test_an_unfair_or_mistaken_request_is_refused(toy, models, settings, message):
    with pytest.raises(PaneError, match=message):
        recbole_pane.compare(models, "toy", "out", **toy, **settings)


def test_rating_models_compare_too(toy):
    models = ["IGMC:max_nodes_per_hop=2", "IGMC:max_nodes_per_hop=3"]
    assert (
        recbole_pane.compare(models, "toy", "out", seeds=2, **toy | {"epochs": 1})
        .results["rmse"]
        .notna()
        .sum()
        == 4
    )


def test_paired_tests_point_the_right_way():
    worse = pd.Series(np.random.default_rng(0).random(50))
    better = (worse + np.random.default_rng(1).normal(0.05, 0.1, 50))[::-1]
    wanted = stats.ttest_rel(better.sort_index(), worse, alternative="greater").pvalue
    assert wanted < 0.01
    assert paired_p(better, worse, smaller_is_better=False) == pytest.approx(wanted)
    assert paired_p(worse, better, smaller_is_better=True) == pytest.approx(wanted)
    assert paired_p(worse, better, smaller_is_better=False) > 0.99


def test_holm():
    assert holm(np.array([0.04, np.nan, 0.01, 0.03])) == pytest.approx(
        [0.06, np.nan, 0.03, 0.06], nan_ok=True
    )

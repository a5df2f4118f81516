import importlib
import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from helpers import flags, split, write_dataset
from scipy import stats

import recbole_pane
from recbole_pane import PaneError
from recbole_pane.cli.main import main
from recbole_pane.experiments import identity
from recbole_pane.experiments.compare import runner
from recbole_pane.experiments.compare.entrants import _entries, read_entrants
from recbole_pane.experiments.compare.notes import describe_tuning
from recbole_pane.experiments.compare.outcome import Outcome, Run
from recbole_pane.experiments.compare.report import write_report
from recbole_pane.experiments.compare.report.latex import as_latex
from recbole_pane.experiments.compare.report.tables import Cell, Table
from recbole_pane.experiments.compare.significance import holm
from recbole_pane.experiments.compare.study import equal_sweep
from recbole_pane.experiments.job import Job, new_job


@pytest.fixture
def started(monkeypatch, quick_compare):
    """The model of each run that is really trained."""
    models = []
    measure = runner.measure_run

    def counted(job, *arguments):
        models.append(job.model)
        return measure(job, *arguments)

    monkeypatch.setattr(runner, "measure_run", counted)
    return models


def record(auc, ndcg=None, activity=None, depends_on_seed=True):
    """A run's record, with figures for users if `ndcg` lists them."""
    made = {
        "test": {"dislikeauc": auc, "ndcg@10": 0.01},
        "costs": {"train_seconds": 1},
        "curve": [],
        "training": dict.fromkeys(["best_epoch", "at_cap", "gamma"]),
        "depends_on_seed": depends_on_seed,
        "n_users": 50,
    }
    if ndcg is None:
        return made
    made["test"]["ndcg@10"] = float(np.mean(ndcg))
    return made | {
        "users": pa.array([f"u{number}" for number in range(len(ndcg))]),
        "activity": torch.tensor(activity or [5] * len(ndcg)),
        "per_user": {"ndcg@10": torch.tensor(ndcg)},
    }


def summary_of(records):
    return Outcome("toy", None, {}, records).summary.set_index(["model", "metric"])


def text_of(*path):
    return Path(*path).read_text(encoding="utf-8")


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
    ndcg = results.query("model == 'PANEGNN' and seed == 2021 and fold == 2")["ndcg@10"].item()
    assert ndcg != round(ndcg, 4) == alone["test_result"]["ndcg@10"]

    summary = pd.read_csv("out/table.csv").set_index(["model", "metric"])
    assert summary.loc[("Pop", "ndcg@10"), "mean"] == pytest.approx(results["ndcg@10"][-4:].mean())
    assert summary.loc[("Pop", "ndcg@10"), "against"] == "PANEGNN"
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
        assert "own settings (recipe=paper) for paper" in text
    assert Path("out/curves.pdf").read_bytes().startswith(b"%PDF")

    users = pd.read_csv("out/users.csv")
    means = users.groupby(["model", "seed", "fold"], sort=False)["ndcg@10"].mean()
    assert means.tolist() == pytest.approx(results["ndcg@10"].tolist(), abs=1e-4)
    runs = json.loads(text_of("out/settings.json"))
    assert [run["settings"]["seed"] for run in runs] == results["seed"].tolist()
    assert [run["settings"]["n_layers"] for run in runs[:12:4]] == [
        alone["config"]["n_layers"],
        1,
        4,
    ]


def test_it_carries_on_without_repeating_a_run(toy, monkeypatch, quick_compare):
    started = []
    measure = runner.measure_run

    def interrupted_once(job, *arguments):
        started.append((job.model, job.settings["seed"]))
        if len(started) == 2:
            raise KeyboardInterrupt
        return measure(job, *arguments)

    monkeypatch.setattr(runner, "measure_run", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        recbole_pane.compare(["Pop", "BPR"], "toy", "out", **toy)
    assert len(recbole_pane.compare(["Pop", "BPR"], "toy", "out", **toy).results) == 2
    recbole_pane.compare(["Pop", "BPR:learning_rate=0.1"], "toy", "out", **toy)
    assert [model for model, _ in started] == ["Pop", "BPR", "BPR", "BPR"]


def test_a_failing_model_is_reported_and_the_others_go_on(toy, capsys, quick_compare):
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
        ("Pop", {}, "list"),
        (["Pop"], {"keep": "list"}, "keep is .*'lists' or 'models'"),
        (["Pop", "SASRec"], {"keep": "models"}, "No model file"),
        (["Pop", "S3Rec"], {}, "its own kind"),
        (["Pop", "SASRec:n_layer=1"], {}, "n_layers"),
        (["Pop", "BPR"], {"nproc": 2}, "nproc"),
        (["Pop"], {"seeds": "2"}, "seeds is .*integer"),
        (["BPR"], {"vary": {"embeding_size": [1]}}, "embedding_size"),
        (["BPR"], {"vary": {"embedding_size": 8}}, "list of values"),
        (["BPR"], {"vary": {"embedding_size": [8, 8]}}, "each value once"),
        (["BPR"], {"vary": {"like_threshold": [3, 4]}}, "same for every model"),
    ],
)
def test_an_unfair_or_mistaken_request_is_refused(toy, models, settings, message):
    with pytest.raises(PaneError, match=message):
        recbole_pane.compare(models, "toy", "out", **toy, **settings)


def test_rating_models_compare_too(toy, quick_compare):
    models = ["IGMC:max_nodes_per_hop=2", "IGMC:max_nodes_per_hop=3"]
    assert (
        recbole_pane.compare(models, "toy", "out", seeds=2, **toy | {"epochs": 1})
        .results["rmse"]
        .notna()
        .sum()
        == 4
    )


def test_without_seeds_to_vary_the_test_is_the_paired_one_over_users():
    worse = np.random.default_rng(0).random(50)
    better = worse + np.random.default_rng(1).normal(0.05, 0.1, 50)
    records = {
        Run(model, 1, 1): record(0.5, values.tolist(), depends_on_seed=False)
        for model, values in (("A", worse), ("B", better))
    }
    row = summary_of(records).loc["B", "ndcg@10"]
    wanted = stats.ttest_rel(better, worse)
    assert row["p"] == pytest.approx(wanted.pvalue, rel=1e-3)
    assert row[["low", "high"]].tolist() == pytest.approx(wanted.confidence_interval(), rel=1e-3)


def seeded_runs(model, n_seeds, random, lead=0.0):
    """Each seed moves all of 2,000 users' figures together, as a real one does."""
    return {
        Run(model, seed, 1): record(
            0.5, (0.3 + lead + random.normal(0, 0.01) + random.normal(0, 0.02, 2000)).tolist()
        )
        for seed in range(n_seeds)
    }


def test_seeds_of_one_model_seldom_differ_and_a_real_lead_does():
    random = np.random.default_rng(0)

    def p_value(n_seeds, lead):
        records = seeded_runs("A", n_seeds, random) | seeded_runs("B", n_seeds, random, lead)
        return summary_of(records).loc["B", "ndcg@10"]["p"]

    assert sum(p_value(3, 0.0) < 0.05 for _ in range(20)) <= 3
    assert p_value(3, 0.1) < 0.01
    assert np.isnan(p_value(1, 0.1))


def test_holm():
    assert holm(np.array([0.04, np.nan, 0.01, 0.03])) == pytest.approx(
        [0.06, np.nan, 0.03, 0.06], nan_ok=True
    )


def test_identical_reruns_are_one_sample():
    records = {
        Run(model, seed, 1): record(auc)
        for model, auc in (("A", 0.7), ("B", 0.6))
        for seed in (1, 2, 3)
    }
    row = summary_of(records).loc["B", "dislikeauc"]
    assert (row["runs"], row["samples"]) == (3, 1)
    assert row[["std", "p", "p_holm"]].isna().all()

    records |= {Run("B", 2, 1): record(0.62), Run("B", 3, 1): record(0.65)}
    wanted = stats.ttest_1samp([0.6, 0.62, 0.65], 0.7).pvalue
    assert summary_of(records).loc["B", "dislikeauc"]["p"] == pytest.approx(wanted)


def test_reruns_add_nothing_to_a_test_over_folds():
    aucs = {"A": [0.7, 0.75, 0.71], "B": [0.6, 0.7, 0.7]}
    records = {
        Run(model, seed, fold): record(auc)
        for model in aucs
        for fold, auc in enumerate(aucs[model])
        for seed in range(4)
    }
    wanted = stats.ttest_rel(aucs["A"], aucs["B"]).pvalue
    assert summary_of(records).loc["B", "dislikeauc"]["p"] == pytest.approx(wanted)


def test_a_pairs_test_does_not_change_when_other_models_join():
    random = np.random.default_rng(0)
    pair = seeded_runs("A", 2, random) | seeded_runs("B", 2, random, 0.03)
    alone = summary_of(pair).loc["B", "ndcg@10"]
    joined = summary_of(pair | seeded_runs("C", 2, random, 0.5)).loc["B", "ndcg@10"]
    test = ["against", "difference", "low", "high", "p"]
    assert joined[test].tolist() == alone[test].tolist()
    assert alone["against"] == "A"


def test_tables_show_the_protocol_the_users_and_how_training_ended(toy, quick_compare):
    models = [
        "PANEGNN:gamma=1.5",
        "stopped=BPR:learning_rate=0.5,epochs=100,stopping_step=0",
        "Pop",
    ]
    settings = toy | {"valid_metric": "NDCG@10", "test_threshold": 3}
    results = recbole_pane.compare(models, "toy", "out", **settings).results
    assert results["at_cap"].tolist() == [True, False, None]
    assert results["gamma"][0] == 1.5
    main, *_, training, _, _ = text_of("out/table.md").split("###")[1:]
    assert "| PANEGNN:gamma=1.5‡ |" in main and "| stopped |" in main
    for words in ("Users: ", "80", "ratings &gt;= 3 are hits", "0.8:0.1:0.1 of each user's rows"):
        assert words in main
    assert f"| stopped | {results['best_epoch'][1]:g} | 0 of 1 | n/a |" in training


def test_kept_lists_and_models_give_the_runs_figures(toy, started):
    recbole_pane.compare(["PANEGNN", "EASE"], "toy", "out", **toy)
    words = ["compare", "--models", "PANEGNN", "EASE", "-d", "toy", "--output=out"]
    for _ in range(2):
        assert main([*words, "--keep", "lists", "models", *flags(toy)]) == 0
    assert len(started) == 4
    test = split(toy)[2]
    likes = pd.DataFrame(
        {field: test.id2token(field, test.inter_feat[field]) for field in ("user_id", "item_id")}
    )
    lists = pd.read_csv("out/lists.csv")
    for _, run in pd.read_csv("out/results.csv").iterrows():
        own = lists[lists["model"] == run["model"]]
        hit = own.merge(likes)["user_id"].nunique() / likes["user_id"].nunique()
        assert hit == pytest.approx(run["hit@10"])
        served = recbole_pane.Recommender.load(Path("out", run["model_file"])).recommend("u3")
        assert served["item_id"].tolist() == own.query("user_id == 'u3'")["item_id"].tolist()


def test_known_and_new_users_are_reported_apart(toy, quick_compare):
    activity = [3, 9, 0, 0]
    records = {
        Run("A", 1, 1): record(0.7, [0.5, 0.7, 0.0, 0.2], activity),
        Run("B", 1, 1): record(0.6, [0.3, 0.1, 0.4, 0.4], activity),
    }
    config = new_job("Pop", "toy", None, toy).effective
    settings = {run: {} for run in records}
    tuning = {"A": "none", "B": "none"}
    write_report(Path("out"), Outcome("toy", config, {}, records, {}, settings, tuning))
    table = pd.read_csv("out/table.csv").query("metric == 'ndcg@10'")
    assert table["mean_known"].tolist() == pytest.approx([0.6, 0.2])
    assert table["mean_new"].tolist() == pytest.approx([0.1, 0.4])
    new_users = text_of("out/table.md").split("###")[3]
    assert "| B | 0.4000 |" in new_users, "Two users are too few for a winner."
    assert "Users: 2." in new_users


def test_a_test_part_of_new_users_alone_is_reported(toy, quick_compare):
    records = {Run(model, 1, 1): record(0.7, [0.5, 0.7], [0, 0]) for model in "AB"}
    config = new_job("Pop", "toy", None, toy).effective
    settings = {run: {} for run in records}
    tuning = dict.fromkeys("AB", "none")
    report = write_report(Path("out"), Outcome("toy", config, {}, records, {}, settings, tuning))
    assert report.summary["mean_known"].isna().all()
    assert report.summary["mean_new"].dropna().tolist() == pytest.approx([0.6, 0.6])


def test_a_report_is_written_when_every_run_fails(toy):
    comparison = recbole_pane.compare(["SiReN:learning_rate=1e30"], "toy", "out", **toy)
    assert comparison.results.empty
    assert "NaN" in text_of("out/report.html")


def test_every_file_says_who_was_tuned(toy, quick_compare):
    settings = toy | {"tuned_settings": {"BPR": {"embedding_size": 8}}}
    models = ["BPR", "LightGCN"]
    recbole_pane.compare(models, "toy", "out", tuned=True, **settings)
    for name in ("results.csv", "table.csv", "users.csv"):
        tuning = pd.read_csv(f"out/{name}").groupby("model")["tuning"].first()
        assert tuning.to_dict() == {"BPR": "the data set's tuned settings", "LightGCN": "none"}
    markdown = text_of("out/table.md")
    assert markdown.count("tuned settings for BPR") == markdown.count("###") == 5
    assert "8 for BPR; 64 for LightGCN" in markdown
    assert all(
        "tuned settings for BPR" in text_of("out", name) for name in ("table.tex", "report.html")
    )

    recbole_pane.compare(models, "toy", "out", tuned=False, **settings)
    assert "No model was tuned." in text_of("out/table.md")


def test_a_users_own_model_is_named_by_its_module_or_given_as_a_class():
    mine = type("Mine", (), {})
    assert _entries(["a.b.Mine", "x=a.Mine:rate=0.5,sizes=[1,2]", mine]) == [
        ("a.b.Mine", {"model": "a.b.Mine"}),
        ("x", {"model": "a.Mine", "rate": 0.5, "sizes": [1, 2]}),
        ("Mine", {"model": mine}),
    ]
    assert _entries({"x": {"model": mine, "rate": 1}}) == [("x", {"model": mine, "rate": 1})]


def test_a_setting_that_only_some_models_have_counts_as_their_own(toy):
    entrants = read_entrants(["LightGCN", "BPR"], "toy", None, toy | {"n_layers": 1}, {})
    described = [describe_tuning(entrant, None) for entrant in entrants]
    assert described == ["own settings (n_layers=1)", "none"]


@pytest.mark.parametrize("model", ["SLIMElastic", "ADMMSLIM", "NCEPLRec", "PANEGNN"])
def test_trials_search_neither_a_size_nor_an_unused_learning_rate(toy, model):
    space = equal_sweep(new_job(model, "toy", None, toy), 2).space
    assert space
    assert not space.keys() & {"learning_rate", "embedding_size"}


@pytest.mark.parametrize(
    "model", ["LightGCN", "SGL", "NCL", "NGCF", "BPR", "SiReN", "LRGCCF", "SGCN", "IGMC", "NeuMF"]
)
def test_every_search_includes_an_l2_penalty(toy, model):
    space = equal_sweep(new_job(model, "toy", None, toy), 2).space
    assert space.keys() & {"reg_weight", "weight_decay"}


def test_a_damaged_run_and_changed_code_are_run_again(toy, started, monkeypatch):
    def n_trained():
        recbole_pane.compare(["Pop"], "toy", "out", **toy)
        return len(started)

    assert [n_trained(), n_trained()] == [1, 1]
    [kept] = Path("out/runs").iterdir()
    kept.write_bytes(kept.read_bytes()[:200])
    assert [n_trained(), n_trained()] == [2, 2]
    monkeypatch.setattr("recbole.__version__", "9")
    assert n_trained() == 3
    monkeypatch.setattr(identity, "_package_digest", lambda: "another release")
    assert n_trained() == 4


@pytest.mark.parametrize(
    "name", ["model.py", "properties/search/BPR.yaml", "dataset_configs/a.yaml"]
)
def test_the_packages_digest_covers_code_and_shipped_settings(tmp_path, monkeypatch, name):
    monkeypatch.setattr(identity, "_PACKAGE", tmp_path)
    monkeypatch.setattr(identity, "ROOT", tmp_path)
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    digests = set()
    for text in ("a: 1", "a: 2"):
        Path(name).write_text(text)
        digests.add(identity._package_digest.__wrapped__())
    assert len(digests) == 2


def test_a_change_in_a_models_parent_changes_its_identity(toy, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    Path("edited_parent.py").write_text("class Parent:\n    pass\n")
    job = new_job("BPR", "toy", None, toy)
    config = job.config()
    config.model_class = type("Child", (importlib.import_module("edited_parent").Parent,), {})
    monkeypatch.setattr(Job, "config", lambda _: config)
    before = identity.job_identity(job, "data")
    assert identity.job_identity(job, "data") == before
    Path("edited_parent.py").write_text("class Parent:\n    size = 2\n")
    assert identity.job_identity(job, "data") != before


def test_sequential_rows_and_features_are_part_of_the_datas_identity(ratings, tmp_path):
    def identity_of(frame, price):
        settings = write_dataset(tmp_path, "set", frame)
        Path("set/set.item").write_text(f"item_id:token\tprice:float\ni1\t{price}\ni2\t5\n")
        columns = {"inter": ["user_id", "item_id", "timestamp"], "item": ["item_id", "price"]}
        settings |= {"train_neg_sample_args": None, "load_col": columns}
        job = new_job("GRU4Rec", "set", None, settings)
        return identity.data_identity(job.split())

    first = identity_of(ratings, 1)
    assert identity_of(ratings, 1) == first
    assert identity_of(ratings, 2) != first
    assert identity_of(ratings.assign(timestamp=500 - ratings["timestamp"]), 1) != first


def test_sequential_models_compare(toy, quick_compare):
    words = ["compare", "--models", "SASRec", "GRU4Rec", "--output=out", "-d", "toy"]
    words.append("--load_col={inter: [user_id, item_id, timestamp]}")
    small = {"epochs": 1, "MAX_ITEM_LIST_LENGTH": 3, "train_neg_sample_args": None}
    assert main([*words, *flags(toy | small)]) == 0
    assert pd.read_csv("out/results.csv")["model"].tolist() == ["SASRec", "GRU4Rec"]


def test_an_output_never_replaces_an_input(toy):
    Path("settings.json").write_text("{epochs: 1}")
    with pytest.raises(PaneError, match="input"):
        recbole_pane.compare(["Pop"], "toy", ".", "settings.json", **toy)
    assert text_of("settings.json") == "{epochs: 1}"


def test_several_data_sets_get_a_folder_each_and_an_overview(ratings, tmp_path, quick_compare):
    write_dataset(tmp_path, "a", ratings)
    settings = write_dataset(tmp_path, "b", ratings[::2])
    words = ["compare", "--models", "Pop", "EASE", "--dataset", "a", "b", "--output=out"]
    assert main([*words, *flags(settings)]) == 0
    whole = pd.read_csv("out/results.csv")
    assert whole["dataset"].tolist() == ["a", "a", "b", "b"]
    assert whole["ndcg@10"][2:].tolist() == pd.read_csv("out/b/results.csv")["ndcg@10"].tolist()
    assert whole["ndcg@10"][0] != whole["ndcg@10"][2]
    assert "### Test results on b" in text_of("out/table.md")
    latex = text_of("out/combined.tex")
    assert latex.count(r"\begin{tabular}") == latex.count(r"\label{tab:out}") == 1
    assert r"\multicolumn{2}{c}{a} & \multicolumn{2}{c}{b}" in latex
    row = next(line for line in latex.splitlines() if line.startswith("EASE"))
    figures = whole.query("model == 'EASE'")[["recall@10", "ndcg@10"]].to_numpy().ravel()
    assert re.findall(r"0\.\d+", row) == [f"{figure:.4f}" for figure in figures]


def test_vary_gives_each_value_a_mean_and_a_spread_over_seeds(toy):
    words = ["compare", "--models", "BPR", "Pop", "-d", "toy", "--output=out", "--seeds=2"]
    assert main([*words, "--vary", "embedding_size=16,4", *flags(toy | {"epochs": 1})]) == 0
    runs = pd.read_csv("out/results.csv").query("model == 'BPR (embedding_size=4)'")["ndcg@10"]
    points = pd.read_csv("out/vary.csv").query("metric == 'ndcg@10'")
    assert points["model"].tolist() == ["BPR", "BPR", "Pop"]
    point = points.query("value == 4").iloc[0]
    assert (point["mean"], point["std"]) == pytest.approx((runs.mean(), runs.std()))
    sizes = [
        run["settings"].get("embedding_size") for run in json.loads(text_of("out/settings.json"))
    ]
    assert sizes == [16, 16, 4, 4, None, None]
    assert Path("out/vary.pdf").read_bytes().startswith(b"%PDF")


@pytest.fixture
def large_table():
    labels = [
        "PANEGNN:recipe=paper,n_layers=2,contrastive_weight=0.5",
        "γ 模型 é [a] $%#",
        "W" * 40,
    ]
    figures = [Cell("0.1234 ± 0.0012†", True)] * 12
    rows = [[Cell(label), *figures] for label in labels * 6]
    return Table("On a_b", "A note. " * 40, ["model", *(f"recall@{k}" for k in range(12))], rows)


def test_latex_loses_no_cell_when_it_cuts_a_table(large_table):
    latex = as_latex([large_table])
    assert latex.count(r"\begin{tabular}") > 4
    assert latex.count("0.1234") == 18 * 12


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles_and_fits_the_page(large_table):
    short = [[Cell("LightGCN"), *row[1:]] for row in large_table.rows]
    latex = as_latex([large_table, replace(large_table, rows=short)])
    document = rf"\documentclass{{article}}\begin{{document}}{latex}\end{{document}}"
    Path("paper.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout
    assert "too large" not in done.stdout


def test_a_model_with_a_trainer_of_its_own_has_figures_for_each_user(toy, quick_compare):
    models = ["RecVAE:hidden_dimension=8,latent_dimension=4", "Pop"]
    results = recbole_pane.compare(models, "toy", "out", **toy | {"epochs": 2}).results
    means = pd.read_csv("out/users.csv").groupby("model", sort=False)["ndcg@10"].mean()
    assert means.tolist() == pytest.approx(results["ndcg@10"].tolist(), abs=1e-4)


def test_a_split_by_date_reports_its_new_users_apart(ratings, tmp_path, quick_compare):
    is_new = ratings["user_id"].isin(["u1", "u2", "u3", "u4"])
    frame = ratings.assign(timestamp=ratings["timestamp"] + 1000 * is_new)
    settings = write_dataset(tmp_path, "toy", frame) | {"epochs": 2, "prior_strength": 3.0}
    by_date = {"order": "TO", "group_by": "none"}
    models = ["PANEGNN", "RecentPop", "Pop"]
    summary = recbole_pane.compare(models, "toy", "out", eval_args=by_date, **settings).summary
    users = pd.read_csv("out/users.csv").query("activity == 0")
    assert set(users["user_id"]) == {"u1", "u2", "u3", "u4"}
    recall = summary.query("metric == 'recall@10'").set_index("model")
    wanted = users.groupby("model")["recall@10"].mean().to_dict()
    assert recall["mean_new"].to_dict() == pytest.approx(wanted, abs=1e-4)
    assert (recall[["mean_known", "mean_new"]] > 0).all(axis=None)


@pytest.mark.parametrize(
    ("own", "has_path"), [({"neighbour_weight": 0}, True), ({"variant": "B"}, False)]
)
def test_a_model_with_a_filter_records_what_tightening_it_does(toy, own, has_path):
    job = new_job("PANEGNN", "toy", None, toy | own)
    assert ("tightening" in runner.measure_run(job, job.split())) == has_path

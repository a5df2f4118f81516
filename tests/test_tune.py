import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
from helpers import flags, start, wait_for, write_split

import recbole_pane
from recbole_pane import PaneError
from recbole_pane.experiments.job import new_job
from recbole_pane.experiments.tune.cluster import ray_cluster
from recbole_pane.experiments.tune.proposals import Proposer
from recbole_pane.experiments.tune.sweep import Sweep
from recbole_pane.experiments.tune.trials import FINISHED, Trial
from recbole_pane.settings.shipped import ROOT
from recbole_pane.settings.space import read_space


class TestOnOneCluster:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def cluster(cls):
        with ray_cluster(None, 2, use_gpu=False):
            yield

    def test_ray_stays_on_loopback_with_no_api_server(self):
        import ray

        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        assert not any(
            "dashboard.py" in " ".join(child.cmdline()) for child in psutil.Process().children(True)
        )

    def test_test_ratings_change_no_trials_score(self, ratings, tmp_path):
        results = [
            recbole_pane.tune(
                "PANEGNN", name, f"{name}-out", trials=2, epochs=4, eval_step=2, **settings
            )
            for name, change in (("same", None), ("changed", lambda stars: 6 - stars))
            if (settings := write_split(tmp_path, name, ratings, change))
        ]
        first, second = (
            pd.read_csv(f"{name}-out/trials.csv").drop(columns="seconds")
            for name in ("same", "changed")
        )
        pd.testing.assert_frame_equal(first, second)
        assert first["temperature"][0] == 0.16
        assert results[0]["best_valid_score"] == first["score"].max()
        assert results[0]["test_result"] != results[1]["test_result"]
        again = recbole_pane.run(
            "PANEGNN", "same", "same-out/best.yaml", data_path=tmp_path, use_gpu=False
        )
        assert again["test_result"] == results[0]["test_result"]
        assert Path("same-out/settings.png").stat().st_size > 0

    def test_a_grid_survives_a_failed_trial(self, toy):
        recbole_pane.tune(
            "SiReN",
            "toy",
            "out",
            space={"learning_rate": [1e30, 0.005, 0.01]},
            search="grid",
            **toy,
        )
        trials = pd.read_csv("out/trials.csv")
        assert trials["status"].tolist() == ["finished", "failed", "finished"]
        assert "NaN" in trials["error"][1]

    def test_compare_tunes_and_spreads_its_runs(self, toy):
        comparison = recbole_pane.compare(
            ["EASE", "Pop"], "toy", "out", trials=2, ray=True, seeds=2, **toy
        )
        assert len(comparison.results) == 4
        [trials] = Path("out/tuning").glob("EASE-*/trials.csv")
        assert len(pd.read_csv(trials)) == 2

    def test_another_process_joins_by_address(self, toy):
        import ray

        # The child inherits the environment that keeps this cluster on loopback.
        address = ray.get_runtime_context().gcs_address
        words = ["tune", "-d", "toy", "--trials=2", "--output=out", f"--ray_address={address}"]
        jobs = len(ray._private.state.jobs())
        assert start("main", *words, *flags(toy)).wait() == 0
        assert pd.read_csv("out/trials.csv")["score"].notna().sum() == 2
        assert len(ray._private.state.jobs()) == jobs + 1

    def test_the_time_budget_ends_a_sweep(self, toy):
        settings = toy | {"epochs": 10**6, "stopping_step": 10**6}
        with suppress(PaneError):
            job = new_job("BPR", "toy", None, settings)
            Sweep(job, None, "random", 50).run(
                job.split(), Path("out"), lambda: ray_cluster(None, 1, False), 2
            )
        assert pd.read_csv("out/trials.csv")["status"].tolist() == ["unfinished"]


def ended_trials():
    log = Path("out/sweep.json")
    trials = json.loads(log.read_text())["trials"] if log.exists() else []
    return [trial for trial in trials if trial["status"] != "unfinished"]


def test_a_killed_sweep_resumes_with_only_loopback(toy):
    words = [
        "tune",
        "-d",
        "toy",
        "--trials=4",
        "--parallel=1",
        "--output=out",
        *flags(toy | {"epochs": 60}),
    ]
    child = start("main", *words, start_new_session=True)
    before = wait_for(ended_trials, child)
    for process in [psutil.Process(child.pid), *psutil.Process(child.pid).children(True)]:
        with suppress(psutil.NoSuchProcess):
            os.kill(process.pid, signal.SIGKILL)
    child.wait()
    assert len(ended_trials()) < 4

    isolated = [
        "unshare",
        "--net",
        "--map-root-user",
        "sh",
        "-c",
        'ip link set lo up && exec "$@"',
        "sh",
    ]
    can_isolate = subprocess.run(["env", *isolated, "true"], capture_output=True).returncode == 0
    subprocess.run(
        [*isolated * can_isolate, sys.executable, "-m", "recbole_pane.cli.main", *words], check=True
    )
    assert len(ended_trials()) == 4
    assert ended_trials()[: len(before)] == before


def test_ray_is_not_started_if_it_cannot_be_kept_private(monkeypatch):
    import ray

    monkeypatch.delattr("ray._private.services.start_api_server")
    monkeypatch.setattr(ray, "init", lambda **_: pytest.fail("Ray was started"))
    with pytest.raises(PaneError, match="not started"), ray_cluster(None, 1, False):
        pass


@pytest.mark.parametrize(
    ("space", "search", "message"),
    [
        ({"temprature": [0.2]}, "bayes", "Did you mean 'temperature'"),
        ({"temperature": {"uniform": [0, 1]}}, "bayes", "temperature is 0"),
        ({"temperature": {"uniform": [2, 1]}}, "bayes", "low below high"),
        ({"temperature": {"normal": [1, 2]}}, "bayes", "list of options"),
        ({"temperature": {"uniform": [1, 2]}}, "grid", "grid needs lists"),
        ({"like_threshold": [3, 4]}, "grid", "protocol"),
    ],
)
def test_the_space_is_checked_before_any_trial(toy, space, search, message):
    with pytest.raises(PaneError, match=message):
        recbole_pane.tune("PANEGNN", "toy", "out", space=space, search=search, **toy)


@pytest.mark.parametrize(
    "name", sorted(p.stem for p in (ROOT / "properties/search").iterdir() if p.stem != "Pop")
)
def test_shipped_spaces_are_valid(name):
    model, _, recipe = name.replace("any", "NeuMF").partition("-")
    assert Sweep(
        new_job(model, "any", None, {"recipe": recipe} if recipe else {}), None, "bayes", 2
    ).space


def test_hyper_files_are_read_without_eval():
    Path("s.hyper").write_text(
        "a loguniform 0, 1\n\nb choice ['[1,2]', exit(1), 1e-3]\nc quniform 1,5,2\n"
    )
    space = read_space("s.hyper")
    assert space["a"].values == pytest.approx([1, 2.71828], rel=1e-4)
    assert space["b"].values == ["[1,2]", "exit(1)", 0.001]
    assert space["c"].steps("c") == [1, 3, 5]
    Path("s.hyper").write_text("a uniform 0,1\nb choice\n")
    with pytest.raises(PaneError, match="line 2"):
        read_space("s.hyper")


def test_the_model_based_searcher_homes_in():
    proposer, trials = (
        Proposer(read_space({"x": {"uniform": [0, 1]}}), {"x": 5}, "bayes", 0, True),
        [],
    )
    for number in range(30):
        settings = proposer.next(trials)
        trials.append(Trial(number, settings, FINISHED, [-abs(settings["x"] - 0.8)]))
    assert pd.Series([trial.score for trial in trials[15:]]).median() > -0.15

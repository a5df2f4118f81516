import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import optuna
import pandas as pd
import psutil
import pytest
from helpers import flags, start, wait_for, write_split
from matplotlib.figure import Figure
from recbole.utils import ModelType

import recbole_pane
from recbole_pane import PaneError
from recbole_pane.experiments.job import Job, new_job
from recbole_pane.experiments.options import TuneOptions
from recbole_pane.experiments.tune.cluster import cluster_for, ray_cluster
from recbole_pane.experiments.tune.default_space import default_space
from recbole_pane.experiments.tune.proposals import Proposer
from recbole_pane.experiments.tune.sending import for_workers
from recbole_pane.experiments.tune.share import Share, plan_share
from recbole_pane.experiments.tune.sweep import Sweep
from recbole_pane.experiments.tune.sweep_report import plot_setting
from recbole_pane.experiments.tune.trials import FINISHED, Trial
from recbole_pane.settings.defaults import ROOT, shipped
from recbole_pane.settings.space import read_space


def with_class(monkeypatch, settings, model_class, like="BPR"):
    """A job whose config is that of the model `like`, but for its class."""
    job = new_job(like, "toy", None, settings)
    config = job.config()
    config.model_class = model_class
    monkeypatch.setattr(Job, "config", lambda _: config)
    return job


class TestOnOneCluster:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def cluster(cls, tmp_path_factory):
        too_long_for_a_socket = tmp_path_factory.mktemp("long" * 20)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(tempfile, "tempdir", str(too_long_for_a_socket))
            patch.setenv("TMPDIR", str(too_long_for_a_socket))
            with ray_cluster(None, 2, use_gpu=False):
                yield

    def test_ray_stays_on_loopback_with_no_api_server(self):
        import ray

        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        assert not any(
            "dashboard.py" in " ".join(child.cmdline()) for child in psutil.Process().children(True)
        )

    def test_neither_the_test_part_nor_an_empty_subclass_changes_a_trial(
        self, ratings, tmp_path, monkeypatch
    ):
        """Each sweep starts its own worker, which is slow, so the second one varies both."""
        code = "import recbole_pane\nclass Empty(recbole_pane.PANEGNN):\n    pass\n"
        Path("gone_by_then.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path)
        importlib.import_module("gone_by_then")
        Path("gone_by_then.py").unlink()
        settings = write_split(tmp_path, "same", ratings) | {"epochs": 4, "eval_step": 2}
        write_split(tmp_path, "changed", ratings, lambda stars: 6 - stars)
        test_part = Path("changed/changed.test.inter")
        pd.read_csv(test_part, sep="\t")[:-100].to_csv(test_part, sep="\t", index=False)
        results = [
            recbole_pane.tune(model, name, f"{name}-out", trials=2, parallel=1, **settings)
            for model, name in (("PANEGNN", "same"), ("gone_by_then.Empty", "changed"))
        ]
        first, second = (
            pd.read_csv(f"{name}-out/trials.csv").drop(columns="seconds")
            for name in ("same", "changed")
        )
        pd.testing.assert_frame_equal(first, second)
        assert first["temperature"][0] == shipped("properties", "PANEGNN")["temperature"]
        assert results[0]["best_valid_score"] == first["score"].max()
        assert results[0]["test_result"] != results[1]["test_result"]
        again = recbole_pane.run(
            "PANEGNN", "same", "same-out/best.yaml", data_path=tmp_path, use_gpu=False
        )
        assert again["test_result"] == results[0]["test_result"]
        assert Path("same-out/settings.png").stat().st_size > 0

    def test_every_point_of_a_grid_runs_to_its_end_but_for_a_failed_one(self, toy):
        space = {"learning_rate": [1e30, 0.005, 1e-7, 1e-8]}
        settings = toy | {"epochs": 5, "eval_step": 1}
        recbole_pane.tune("SiReN", "toy", "out", space=space, search="grid", parallel=1, **settings)
        trials = pd.read_csv("out/trials.csv")
        assert trials["status"].tolist() == ["finished", "failed", "finished", "finished"]
        assert "NaN" in trials["error"][1]

    def test_a_worker_gets_a_class_that_it_cannot_import(self, toy, tmp_path, monkeypatch):
        import ray

        Path("only_here.py").write_text("SIZE = 7\nclass Mine:\n    def size(self): return SIZE\n")
        monkeypatch.syspath_prepend(tmp_path)
        job = with_class(monkeypatch, toy, importlib.import_module("only_here").Mine)
        Path("only_here.py").unlink()
        with for_workers(job) as sent:
            size = ray.remote(lambda job: job.model().size()).remote(sent)
        assert ray.get(size) == 7
        assert "only_here" not in ray.cloudpickle.list_registry_pickle_by_value()

    def test_compare_tunes_and_spreads_its_runs(self, toy, quick_compare):
        comparison = recbole_pane.compare(
            ["EASE", "Pop"], "toy", "out", trials=2, ray=True, seeds=2, **toy
        )
        assert len(comparison.results) == 4
        [trials] = Path("out/tuning").glob("EASE-*/trials.csv")
        assert len(pd.read_csv(trials)) == 2
        assert comparison.results["tuning"].unique().tolist() == [
            "best of 2 trials",
            "nothing to search",
        ]

        # A smaller budget does not draw on the trials that are already there.
        recbole_pane.compare(["EASE"], "toy", "out", trials=1, **toy)
        [run] = json.loads(Path("out/settings.json").read_text())
        assert run["settings"]["reg_weight"] == pd.read_csv(trials)["reg_weight"][0]

    def test_another_process_joins_by_address(self, toy):
        import ray

        # The child inherits the environment that keeps this cluster on loopback.
        address = ray.get_runtime_context().gcs_address
        words = ["tune", "-d", "toy", "--trials=2", "--output=out", f"--ray_address={address}"]
        words.append("--parallel=1")
        jobs = len(ray._private.state.jobs())
        assert start("main", *words, *flags(toy)).wait() == 0
        assert pd.read_csv("out/trials.csv")["score"].notna().sum() == 2
        assert len(ray._private.state.jobs()) == jobs + 1

    def test_the_time_budget_ends_a_sweep(self, toy):
        settings = toy | {"epochs": 10**6, "stopping_step": 10**6}
        with suppress(PaneError):
            job = new_job("BPR", "toy", None, settings)
            options = TuneOptions(trials=50, search="random", time_budget=2, parallel=1)
            with cluster_for(job, options) as cluster:
                Sweep(job, default_space(job), options).run(job.split(), Path("out"), cluster)
        assert pd.read_csv("out/trials.csv")["status"].tolist() == ["unfinished"]


def ended_trials():
    log = Path("out/sweep.json")
    trials = json.loads(log.read_text())["trials"] if log.exists() else []
    return [trial for trial in trials if trial["status"] != "unfinished"]


def test_a_killed_sweep_resumes_with_only_loopback(toy):
    words = [
        "tune",
        "--model=BPR",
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


@pytest.mark.parametrize("name", sorted(p.stem for p in (ROOT / "properties/search").iterdir()))
def test_shipped_spaces_are_valid(name):
    model, _, recipe = name.replace("any", "NeuMF").partition("-")
    job = new_job(model, "any", None, {"recipe": recipe} if recipe else {})
    assert default_space(job) == read_space(shipped("properties/search", name)["space"])


def test_a_class_has_its_own_space_or_its_nearest_parents(toy, monkeypatch):
    job = new_job("LightGCN", "toy", None, toy)
    parents_space = default_space(job)
    child = type("BPR", (job.config().model_class,), {})
    job = with_class(monkeypatch, toy, child, like="LightGCN")
    assert default_space(job) == parents_space
    child.search_space = {"n_layers": [1, 2], "epochs": [1, 2]}
    assert default_space(job) == read_space({"n_layers": [1, 2]})


def test_a_model_with_no_space_and_no_learning_rate_is_refused(toy, monkeypatch):
    job = with_class(
        monkeypatch, toy, type("Counter", (), {"type": ModelType.TRADITIONAL}), like="Pop"
    )
    with pytest.raises(PaneError, match="no search space"):
        default_space(job)


def test_a_sweep_never_replaces_its_inputs(toy):
    Path("best.yaml").write_text("temperature: [0.2]")
    with pytest.raises(PaneError, match="input"):
        recbole_pane.tune("PANEGNN", "toy", ".", space="best.yaml", **toy)
    Path("best.yaml").write_text("temperature: 0.2")
    with pytest.raises(PaneError, match="input"):
        recbole_pane.tune("PANEGNN", "toy", ".", "best.yaml", **toy)


def test_a_settings_axis_is_sorted_with_the_default_in_its_place():
    space = read_space({"size": [128, 8, 32]})
    trials = [Trial(n, {"size": size}, FINISHED, [0.1]) for n, size in enumerate([64, 128, 8])]
    axes = Figure().add_subplot()
    plot_setting(axes, "size", space["size"], trials)
    assert [label.get_text() for label in axes.get_xticklabels()] == ["8", "32", "64", "128"]


def test_proposals_leave_optunas_logging_alone():
    optuna.logging.set_verbosity(optuna.logging.INFO)
    proposer = Proposer(read_space({"x": {"uniform": [0, 1]}}), {"x": 0.5}, "bayes", 0, True)
    assert proposer.next([Trial(0, {"x": 0.5}, FINISHED, [1.0])]) != {"x": 0.5}
    assert optuna.logging.get_verbosity() == optuna.logging.INFO


@pytest.mark.parametrize(
    ("nodes", "parallel", "use_gpu", "share"),
    [
        ([{"CPU": 8}], None, True, Share(1, 0, 8)),
        ([{}, {"CPU": 8}], 2, False, Share(4, 0, 2)),
        ([{"CPU": 6}, {"CPU": 2}], 2, False, Share(3, 0, 2)),
        ([{"CPU": 64}, {"CPU": 4, "GPU": 1}], None, True, Share(1, 0.25, 4)),
        ([{"CPU": 64}, {"CPU": 4, "GPU": 1}], 1, True, Share(4, 1, 1)),
        ([{"CPU": 64}, {"CPU": 4, "GPU": 1}], 1, False, Share(64, 0, 1)),
        ([{"GPU": 1}, {"CPU": 4}], None, True, Share(1, 0, 4)),
        ([{"CPU": 1, "GPU": 1}, {"CPU": 16, "GPU": 1}], None, True, Share(1, 0.25, 5)),
    ],
)
def test_a_runs_share_fits_a_node(nodes, parallel, use_gpu, share):
    assert plan_share(nodes, parallel, use_gpu) == share


def test_a_cluster_with_no_cpus_is_refused():
    with pytest.raises(PaneError, match="Start a worker node"):
        plan_share([{"memory": 1e9}], None, use_gpu=True)


@pytest.mark.parametrize(
    ("assigned", "settings", "visible"),
    [
        ("", {"gpu_id": 1}, "1"),
        ("4,6", {"gpu_id": 1}, "6"),
        ("", {}, "0,1"),
        ("", {"use_gpu": False}, ""),
    ],
)
def test_a_private_ray_keeps_to_the_chosen_gpus(monkeypatch, assigned, settings, visible):
    import ray

    job = new_job("BPR", "toy", None, {"use_gpu": False})
    config = job.config()
    config["use_gpu"] = settings.get("use_gpu", True)
    config["gpu_id"] = str(settings.get("gpu_id", 0))
    monkeypatch.setattr(Job, "config", lambda _: config)
    seen = {}

    def init(num_gpus, **_):
        seen.update(n_gpus=num_gpus, visible=os.environ["CUDA_VISIBLE_DEVICES"])
        signal.signal(signal.SIGTERM, lambda *_: None)

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", assigned)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr("recbole_pane.experiments.tune.cluster.supported_gpus", lambda: [0, 1])
    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    monkeypatch.setattr(ray, "nodes", lambda: [{"Alive": True, "Resources": {"CPU": 1}}])
    handler = signal.getsignal(signal.SIGTERM)
    job = job.with_settings(settings)
    with cluster_for(job, TuneOptions()) as cluster, for_workers(job) as sent:
        cluster()
        assert sent.settings.get("gpu_id", 0) == 0
    assert seen == {"n_gpus": len(visible.replace(",", "")), "visible": visible}
    assert os.environ["CUDA_VISIBLE_DEVICES"] == assigned
    assert signal.getsignal(signal.SIGTERM) == handler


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

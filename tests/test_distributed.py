import contextlib
import json
import shutil
import subprocess
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path

import psutil
import pytest
import torch
from helpers import assert_close, assert_same_weights, flags, free_port, prepare, start, wait_for

import recbole_pane
from recbole_pane.experiments.job import new_job
from recbole_pane.nn.division import Division
from recbole_pane.nn.shard import Shard
from recbole_pane.nn.sparse.spectral import singular_vectors
from recbole_pane.storage.model_file import map_tensors, read_model_file
from recbole_pane.training import validation
from recbole_pane.training.session import load_dataset, split
from recbole_pane.training.workers import Workers

EXACT = {"precision": "float32", "dropout_prob": 0, "softmax": "exact", "metric_decimal_place": 9}
RULE = {"gamma": 1, "delta": 0.7, "trend_weight": 1.0, "popularity_weight": 0.3}
DIVIDED = {
    "ordinal": EXACT | RULE | {"valid_users": 30},
    "logistic": EXACT | {"disinterest_loss": "logistic", "refit": "warm"},
    # One worker has nobody to validate.
    "likes alone": EXACT | {"variant": "B", "valid_users": 1},
}


def own_trainer(settings):
    """A trainer of this worker's users, and its loaders."""
    job = new_job("PANEGNN", "toy", None, settings)
    return job.trainer(split(load_dataset(job.config()), Shard.current()))


def whole_table(division, table):
    if not division.is_divided:
        return table
    return torch.cat([division.concatenate(table[: len(division.users)]), division.shared(table)])


def one_step(settings, path):
    """From the weights in the file."""
    trainer, loaders = own_trainer(settings)
    model = trainer.model
    result = trainer.evaluate(loaders.test, model_file=path)
    valid = trainer.validation_loader(loaders.train, loaders.valid)
    check = trainer.measure_for_stopping(valid)
    validation.choose_rule(model, valid, trainer.evaluation)
    loss = trainer.runner(loaders.train).run(0)
    gradients = {name: p.grad for name, p in model.named_parameters()}
    for name in model.node_tables():
        gradients[name] = whole_table(model.division, gradients[name])
    return {
        "n_users": model.n_users,
        "result": result,
        "check": [check.values.nan_to_num().tolist(), check.lead.nan_to_num().tolist()],
        "rule": asdict(model.rule),
        "loss": loss,
        "gradients": [gradient.tolist() for gradient in gradients.values()],
    }


def start_of_training(settings):
    model = own_trainer(settings)[0].model
    vectors, values = singular_vectors(model.norm_adj_matrix, model.n_users, 80)
    return {
        "values": values[:20].tolist(),
        "lengths": whole_table(model.division, vectors)[:, :20].norm(dim=0).tolist(),
        "bias": whole_table(model.division, model.disinterest.bias.detach()).tolist(),
    }


def resumed(path, **settings):
    """The result of going on with a copy of the file, in whichever workers are running."""
    copy = Path(f"{Shard.current().count}-{Path(path).name}")
    if Shard.current().rank == 0:
        shutil.copy(path, copy)
    Shard.current().broadcast([torch.zeros(1)])
    return recbole_pane.run(resume=copy.absolute(), **settings)


SHARED_LOSSES = [
    ("PANEGNN", {"recipe": "paper", "precision": "float32"}),
    ("SiReN", {"precision": "float32"}),
    ("SGL", {}),
    ("NCL", {"warm_up_step": 0, "num_clusters": 7, "ssl_reg": 1e-3, "proto_reg": 1e-3}),
    ("NeuMF", {"dropout_prob": 0}),
]


def first_gradients(settings, model, **more):
    trainer, loaders = prepare(settings, model, train_batch_size=10**4, **more)
    if Shard.current().rank:
        # As another seed, or a GPU's singular vectors, would leave them.
        for parameter in trainer.model.parameters():
            parameter.data.neg_()
    trainer.runner(loaders.train).run(0)
    return torch.cat([p.grad.flatten() for p in trainer.model.parameters()]).tolist()


def each_job(settings, paths, _own_gpu):
    outcome = {model: first_gradients(settings, model, **own) for model, own in SHARED_LOSSES}
    outcome |= {name: one_step(settings | own, paths[name]) for name, own in DIVIDED.items()}
    outcome["undivided"] = one_step(settings | EXACT | {"learner": "sgd"}, paths["ordinal"])
    outcome["start"] = start_of_training(settings | EXACT)
    outcome["resumed"] = {name: resumed(path, epochs=8) for name, path in paths.items()}
    outcome["short"] = recbole_pane.run("PANEGNN", "toy", **settings)
    outcome["long"] = recbole_pane.run("PANEGNN", "toy", **settings | {"epochs": 8})
    short = Path(f"short-{Shard.current().count}")
    if outcome["short"]:
        shutil.copy(outcome["short"]["model_file"], short)
    outcome["continued"] = resumed(short, epochs=8)
    return outcome


@pytest.fixture(scope="module")
def one_and_two(toy, tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("workers")):
        paths = {
            name: recbole_pane.run("PANEGNN", "toy", **toy | own)["model_file"]
            for name, own in DIVIDED.items()
        }
        job = (partial(each_job, toy, paths), toy)
        return Workers().run(*job), Workers(2, ip="127.0.0.1", port=free_port()).run(*job)


@pytest.mark.parametrize("name", [*DIVIDED, "undivided"])
def test_two_workers_give_the_gradients_and_metrics_of_one(one_and_two, name):
    one, two = (each[name] for each in one_and_two)
    share = 0.5 if name in DIVIDED else 1
    assert two["n_users"] == pytest.approx(share * one["n_users"], abs=2)
    assert two["result"] == pytest.approx(one["result"], abs=1e-8)
    assert_close(torch.tensor(two["check"]), torch.tensor(one["check"]))
    assert two["rule"] == one["rule"]
    assert two["loss"] == pytest.approx(one["loss"], rel=1e-5)
    for divided, alone in zip(two["gradients"], one["gradients"], strict=True):
        assert_close(torch.tensor(divided), torch.tensor(alone))


def test_workers_start_from_the_whole_graph(one_and_two):
    one, two = (each["start"] for each in one_and_two)
    for name in one:
        assert two[name] == pytest.approx(one[name], abs=1e-3)


def tensors_in(result):
    found = {}
    map_tensors(read_model_file(result["model_file"]), found.setdefault)
    return found


@pytest.mark.parametrize("name", DIVIDED)
def test_two_workers_resume_one_process_s_run_and_write_its_file(one_and_two, name):
    one, two = (each["resumed"][name] for each in one_and_two)
    assert two["test_result"] == pytest.approx(one["test_result"], abs=2e-3)
    alone = tensors_in(one)
    divided = tensors_in(two)
    assert divided.keys() == alone.keys()
    for keys, tensor in alone.items():
        assert (divided[keys].shape, divided[keys].dtype) == (tensor.shape, tensor.dtype)
        if "neighbours" not in keys:
            assert_close(divided[keys], tensor, 1e-3 if tensor.is_floating_point() else 0)


def test_a_divided_run_that_is_resumed_ends_as_one_that_never_stopped(one_and_two):
    two = one_and_two[1]
    assert_same_weights(two["continued"], two["long"])


def test_the_workers_file_serves_loads_and_resumes_in_one_process(one_and_two, toy):
    result = one_and_two[1]["short"]
    path = result["model_file"]
    assert len(recbole_pane.Recommender.load(path).recommend(["u0", "u79"], k=3)) == 6
    trainer, loaders = prepare(toy)
    assert trainer.evaluate(loaders.test, model_file=path) == result["test_result"]
    assert resumed(path, epochs=8)["test_result"]["hit@10"] > 0


def test_every_worker_gets_some_users_or_none_are_divided():
    cpu = torch.device("cpu")
    assert Division.balanced(torch.tensor([6, 1, 2, 3]), Shard(1, 2), cpu).users == range(1, 4)
    assert not Division.balanced(torch.tensor([1, 1]), Shard(0, 3), cpu).is_divided


@pytest.mark.parametrize("model", dict(SHARED_LOSSES))
def test_workers_that_start_apart_give_one_process_s_gradients(one_and_two, model):
    assert_close(*(torch.tensor(each[model]) for each in one_and_two))


def test_torchrun_trains_a_batched_model(toy):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    place = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    words = ["--model=LightGCN", "--dataset=toy", "--result_file=r.json", *flags(toy)]
    subprocess.run([*launcher, *place, "-m", "recbole_pane.cli.run_recbole", *words], check=True)
    shared, alone = (
        json.loads(Path("r.json").read_text()),
        recbole_pane.run("LightGCN", "toy", **toy),
    )
    assert shared["test_result"] == pytest.approx(alone["test_result"], abs=2e-3)
    assert len(list(Path("saved").iterdir())) == 2


def test_when_a_worker_dies_the_other_machine_stops_and_the_run_resumes(toy):
    settings = toy | {
        "epochs": 10**6,
        "stopping_step": 10**6,
        "world_size": 2,
        "ip": "127.0.0.1",
        "port": free_port(),
    }
    machines = [
        start(
            "run_recbole",
            "--dataset=toy",
            "--softmax=sampled",
            "--state=ERROR",
            f"--group_offset={rank}",
            *flags(settings),
            stderr=subprocess.PIPE,
        )
        for rank in (0, 1)
    ]
    [path] = wait_for(lambda: list(Path().glob("saved/*.npz")), machines[0])
    for worker in psutil.Process(machines[1].pid).children():
        if "spawn_main" in " ".join(worker.cmdline()):
            worker.kill()
    first, second = (machine.communicate(timeout=60)[1] for machine in machines)
    assert "Lost touch with another worker" in first
    assert "A worker died" in second
    assert [machine.returncode for machine in machines] == [1, 1]
    assert recbole_pane.run(resume=path, stopping_step=1)["test_result"]["hit@10"] > 0

import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch
from helpers import assert_close, flags, free_port, prepare, start, wait_for

import recbole_pane
from recbole_pane.data.shard import Shard
from recbole_pane.experiments.workers import Workers

EXACT = {"precision": "float32", "gamma": 1, "delta": 0.7, "metric_decimal_place": 9}


def one_step(settings):
    trainer, loaders = prepare(settings)
    result = trainer.measure(loaders.test)
    loss = trainer.runner(loaders.train).run(0)
    return {
        "result": result,
        "loss": loss,
        "gradients": [p.grad.tolist() for p in trainer.model.parameters()],
    }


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


def one_step_of_each(_model, _dataset, _files, settings):
    gradients = {model: first_gradients(settings, model, **own) for model, own in SHARED_LOSSES}
    return gradients | {"calibrated": one_step(settings | EXACT)}


@pytest.fixture(scope="module")
def one_and_two(toy):
    job = (one_step_of_each, "PANEGNN", "toy", None, toy)
    return Workers().run(*job), Workers(2, ip="127.0.0.1", port=free_port()).run(*job)


def test_two_processes_give_the_gradients_and_metrics_of_one(one_and_two):
    one, two = (each["calibrated"] for each in one_and_two)
    assert two["result"] == pytest.approx(one["result"], abs=1e-8)
    assert two["loss"] == pytest.approx(one["loss"], rel=1e-5)
    for shared, alone in zip(two["gradients"], one["gradients"], strict=True):
        assert_close(torch.tensor(shared), torch.tensor(alone))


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

"""A training step and every command stay on the model's device, with no GPU at hand."""

import asyncio
from contextlib import contextmanager
from pathlib import Path

import httpx
import pandas as pd
import pytest
import torch
from fake_device import DEVICE, DeviceFaultError, OnDevice, fake_device
from helpers import assert_close, prepare
from recbole.data.interaction import Interaction

import recbole_pane
from recbole_pane import PANEGNN
from recbole_pane.cli.main import main
from recbole_pane.experiments.job import new_job
from recbole_pane.nn.igmc.ensemble import PAIRS_AT_ONCE
from recbole_pane.nn.sparse import pattern
from recbole_pane.serving.http import app
from recbole_pane.serving.http.live_model import LiveModel
from recbole_pane.system import machine
from recbole_pane.training.session import build_trainer, make_loaders

WHOLE_RULE = {
    "gamma": 1.0,
    "delta": 0.6,
    "neighbour_weight": 1.0,
    "prior_strength": 3.0,
    "popularity_weight": 0.2,
    "trend_weight": 0.3,
    "trend_half_life": 0.1,
    "personal_limit": 0.5,
    "precision": "float32",
}


@pytest.fixture(autouse=True)
def plain_kernels(monkeypatch):
    """The fake device has no Triton, sparse tensors or generator of its own."""

    def dots(self, left, right):
        rows = torch.repeat_interleave(self.offsets.diff(), output_size=len(self.columns))
        return (left[rows] * right[self.columns]).sum(1).detach()

    class HostGenerator(torch.Generator):
        def __new__(cls, _device=None):
            return super().__new__(cls)

    monkeypatch.setattr(pattern, "has_triton", lambda _: False)
    monkeypatch.setattr(pattern.SparsePattern, "dots", dots)
    monkeypatch.setattr(torch, "Generator", HostGenerator)
    monkeypatch.setattr("recbole_pane.training.session.check_memory", lambda *_: None)


def on_fake_device(settings, model):
    job = new_job(model, "toy", None, settings)
    config = job.config()
    config["device"] = DEVICE
    loaders = make_loaders(config, job.split())
    return build_trainer(config, loaders.train.dataset), loaders


def take_a_watched_step(settings, model):
    with fake_device() as device:
        trainer, loaders = on_fake_device(settings, model)
        # The first epoch fills the caches, as it does before a CUDA graph is recorded.
        trainer.runner(loaders.train).run(0)
        batch = next(iter(loaders.train))
        trainer.model.zero_grad()
        with device.without_host():
            trainer.model.calculate_loss(batch).backward()
            trainer.optimizer.step()
        return [parameter.grad for parameter in trainer.model.parameters()]


@pytest.mark.parametrize(
    ("model", "own"),
    [
        ("PANEGNN", {}),
        ("PANEGNN", {"softmax": "sampled", "softmax_samples": 20}),
        ("PANEGNN", {"recipe": "paper"}),
        ("NCL", {"warm_up_step": 0, "num_clusters": 5}),
        *[(name, {}) for name in ("LightGCN", "SGL", "SiReN", "BPR")],
    ],
)
def test_a_training_step_never_visits_the_host(toy, model, own):
    gradients = take_a_watched_step(toy | own, model)
    assert all(isinstance(gradient, OnDevice) for gradient in gradients)
    assert all(gradient.values_on_cpu.isfinite().all() for gradient in gradients)


class ReadsItsLoss(PANEGNN):
    def calculate_loss(self, interaction):
        loss = super().calculate_loss(interaction)
        self.last_loss = loss.item()
        return loss


class AddsAHostTensor(PANEGNN):
    def embed_interest(self):
        return super().embed_interest() + torch.zeros(self.settings.embedding_size)


@pytest.mark.parametrize(
    ("model", "fault"), [(ReadsItsLoss, "visits the host"), (AddsAHostTensor, "mixes devices")]
)
def test_a_planted_fault_is_caught(toy, model, fault):
    with pytest.raises(DeviceFaultError, match=fault):
        take_a_watched_step(toy, model)


def test_the_whole_rule_ranks_on_the_device_as_on_the_cpu(toy):
    reference, loaders = prepare(toy | WHOLE_RULE)
    reference.runner(loaders.train).run(0)
    users = Interaction({"user_id": torch.arange(1, 9)})
    wanted_scores = reference.model.eval().full_sort_predict(users)
    wanted_result = reference.measure(loaders.test)
    with fake_device() as device:
        trainer, loaders = on_fake_device(toy | WHOLE_RULE, "PANEGNN")
        weights = reference.model.state_dict()
        trainer.model.load_state_dict({name: weights[name].to(DEVICE) for name in weights})
        users = users.to(DEVICE)
        # This builds the scorer, once for a whole evaluation.
        trainer.model.eval().full_sort_predict(users)
        # The neighbours' term is a sparse product, whose size depends on the users.
        with device.without_host(allows_waits=True):
            scores = trainer.model.full_sort_predict(users)
        result = trainer.measure(loaders.test)
    assert_close(scores.values_on_cpu, wanted_scores, 1e-4)
    assert result == pytest.approx(wanted_result, abs=2e-3)


def test_a_whole_run_and_its_choice_of_the_rule_mix_no_devices(toy):
    with fake_device():
        trainer, loaders = on_fake_device(toy | {"epochs": 2, "refit": "warm"}, "PANEGNN")
        trainer.fit(loaders.train, loaders.valid, verbose=False, saved=False)
        assert trainer.evaluate(loaders.test)["hit@10"] > 0


@pytest.fixture
def files(model_file, ratings):
    Path("m.npz").write_bytes(model_file.read_bytes())
    ratings.to_csv("all.csv", index=False)
    later = ratings[:72].assign(user_id=ratings["user_id"].replace({"u0": "new", "u1": "u9"}))
    later.assign(timestamp=500).to_csv("later.csv", index=False)
    later[["user_id", "item_id"]].to_csv("pairs.csv", index=False)
    Path("items.txt").write_text("i1\ni2\ni3\n")
    Path("users.txt").write_text("u5\n")


@contextmanager
def by_default_on_the_device(monkeypatch):
    with monkeypatch.context() as patch, fake_device() as device:
        patch.setattr(machine, "_default_device", lambda: DEVICE)
        # A view of the fake device's tensors cannot be an inference tensor.
        patch.setattr(torch._C, "_InferenceMode", lambda _: torch.no_grad())
        patch.setitem(PAIRS_AT_ONCE, DEVICE.type, PAIRS_AT_ONCE["cuda"])
        yield
    assert device.n_operations


@pytest.mark.parametrize(
    "command",
    [
        "recommend m.npz --all-users --deny items.txt --skip_seen",
        "recommend m.npz --users u1 nobody --unknown popular --include_rated -k 90",
        "recommend m.npz --users u1 new --history later.csv --deny pairs.csv --gamma 2",
        "recommend m.npz --candidates pairs.csv --allow pairs.csv --unknown popular",
        "recommend m.npz --users u1 u2 --scenario again",
        "predict m.npz --pairs pairs.csv --history later.csv",
        "predict igmc.npz --pairs pairs.csv --history later.csv",
        "similar m.npz --to i1 i2 --deny items.txt",
    ],
)
def test_a_table_from_the_device_is_the_cpus(files, ratings, monkeypatch, command):
    if "igmc" in command:
        recbole_pane.fit(ratings[:200], "igmc.npz", model="IGMC", epochs=1, use_gpu=False)
    assert main([*command.split(), "--output=cpu.csv", "--device=cpu"]) == 0
    with by_default_on_the_device(monkeypatch):
        assert main([*command.split(), "--output=device.csv"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("device.csv"), pd.read_csv("cpu.csv"), atol=1e-3)


@pytest.mark.parametrize(
    "command",
    [
        "fit all.csv --epochs 2 --output new.npz",
        "fit later.csv --model IGMC --epochs 1 --output new.npz",
        "update m.npz later.csv --forget users.txt --output new.npz",
        "evaluate m.npz later.csv",
        "explain m.npz --user u1",
    ],
)
def test_a_command_mixes_no_devices(files, monkeypatch, command):
    with by_default_on_the_device(monkeypatch):
        assert main(command.split()) == 0


def test_export_mixes_no_devices(files, monkeypatch):
    with by_default_on_the_device(monkeypatch):
        recbole_pane.Recommender.load("m.npz").export("vectors.npz")


def test_the_server_answers_from_the_device_as_from_the_cpu(files, monkeypatch):
    history = [{"item": "i1", "rating": 5}, {"item": "i2", "rating": 1}]
    requests = [
        ("/recommend", {"users": "u1"}),
        ("/recommend", {"history": history, "deny": ["i3"]}),
        ("/predict", {"pairs": [["u1", "i1"]]}),
        ("/similar", {"to": "i1"}),
    ]

    async def in_this_thread(function, *arguments):
        """The fake device exists in no other."""
        return function(*arguments)

    async def rows(device):
        transport = httpx.ASGITransport(app.create_app(LiveModel("m.npz", device)))
        async with httpx.AsyncClient(transport=transport, base_url="http://test") as client:
            replies = [await client.post(route, json=body) for route, body in requests]
        return pd.DataFrame([row for reply in replies for row in reply.json()["rows"]])

    monkeypatch.setattr(app, "run_in_threadpool", in_this_thread)
    expected = asyncio.run(rows("cpu"))
    with by_default_on_the_device(monkeypatch):
        pd.testing.assert_frame_equal(asyncio.run(rows(None)), expected, atol=1e-3)


def test_features_mix_no_devices(files, monkeypatch):
    rows = (f"i{number},genre{number % 7}" for number in range(100))
    Path("catalogue.csv").write_text("\n".join(["item_id,genre", *rows]))
    commands = [
        "fit all.csv --items catalogue.csv --epochs 2 --output new.npz",
        "update m.npz --items catalogue.csv --output new.npz",
        "recommend new.npz --history later.csv --new_items 1",
        "similar new.npz --to i1 i99",
        "explain new.npz --user u1 --item i99",
        "evaluate new.npz later.csv",
    ]
    with by_default_on_the_device(monkeypatch):
        assert [main(command.split()) for command in commands] == [0] * len(commands)

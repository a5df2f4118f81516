"""A training step and the ranking stay on the model's device, with no GPU at hand."""

import pytest
import torch
from fake_device import DEVICE, DeviceFaultError, OnDevice, fake_device
from helpers import assert_close, prepare
from recbole.data.interaction import Interaction

from recbole_pane import PANEGNN
from recbole_pane.experiments.job import new_job
from recbole_pane.nn.sparse import pattern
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

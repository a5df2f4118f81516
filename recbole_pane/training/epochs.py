"""Trains a model an epoch at a time."""

import math
import random
from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction

from recbole_pane.allocator import keep_freed_memory
from recbole_pane.data.loaders import PairLoader, WholePassLoader
from recbole_pane.data.shard import Shard
from recbole_pane.errors import PaneError
from recbole_pane.models.base import PaneModel
from recbole_pane.training.optimiser import FusedAdam
from recbole_pane.training.replay import ReplayedStep

# Past this, a step is long enough to hide its launches, and a recording would double its memory.
_MOST_REPLAYED_RATINGS = 20_000_000


def build_optimiser(model: Any, config: Any) -> Any:
    groups = (
        model.parameter_groups()
        if isinstance(model, PaneModel)
        else [(list(model.parameters()), 1.0)]
    )
    groups = [
        (parameters, scale * config["learning_rate"]) for parameters, scale in groups if parameters
    ]
    learner, decay = config["learner"].lower(), config["weight_decay"]
    if learner in ("adam", "adamw"):
        momentum = 0.9 if config["adam_beta1"] is None else config["adam_beta1"]
        return FusedAdam(groups, decay, learner == "adamw", momentum)
    specs = [{"params": parameters, "lr": rate} for parameters, rate in groups]
    others = {
        "sgd": torch.optim.SGD,
        "adagrad": torch.optim.Adagrad,
        "rmsprop": torch.optim.RMSprop,
    }
    return others[learner](specs, weight_decay=decay)


class EpochRunner:
    def __init__(self, model: Any, optimiser: Any, loader: Any, config: Any) -> None:
        self._model, self._optimiser, self._loader, self._config = model, optimiser, loader, config
        self._device, self._shard = config["device"], Shard.current()
        keep_freed_memory()
        self._total = torch.zeros((), device=self._device)
        self._replay = ReplayedStep(self._step) if self._can_replay() else None
        if config["train_neg_sample_args"]["dynamic"]:
            loader.get_model(model)

    def _can_replay(self) -> bool:
        return (
            self._device.type == "cuda"
            and self._shard.count == 1
            and isinstance(self._optimiser, FusedAdam)
            and isinstance(self._loader, PairLoader | WholePassLoader)
            and getattr(self._model, "replayable", False)
            and len(self._loader.dataset) <= _MOST_REPLAYED_RATINGS
        )

    def run(self, epoch: int, bar: Any = None) -> float:
        """The epoch's total loss."""
        self._seed(epoch)
        model = self._model
        model.train()
        if isinstance(model, PaneModel):
            model.begin_epoch(epoch)
        self._total.zero_()
        for batch in self._loader:
            if self._replay:
                self._replay(batch, model.step_variant)
            else:
                self._step(self._own_share(batch).to(self._device))
            if bar is not None:
                bar.update()
        self._shard.average([self._total])
        if not math.isfinite(total := float(self._total)):
            raise PaneError(
                f"The loss became NaN or infinite in epoch {epoch}. Try a learning_rate below "
                f"{self._config['learning_rate']:g}."
            )
        return total

    def _seed(self, epoch: int) -> None:
        """Each epoch draws from its own seed, so a resumed run needs no generator's state."""
        seed = int(np.random.SeedSequence([self._config["seed"], epoch]).generate_state(1)[0])
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if self._device.type == "cuda":
            torch.cuda.manual_seed(seed)
        if hasattr(self._loader, "generator"):
            self._loader.generator.manual_seed(seed)

    def _own_share(self, batch: Interaction) -> Interaction:
        if self._shard.count == 1 or isinstance(self._loader, WholePassLoader):
            return batch
        # Every worker must step, so a batch too small to share is taken whole by each.
        return batch[self._shard.of(len(batch))] if len(batch) >= self._shard.count else batch

    def _step(self, batch: Interaction) -> None:
        self._model.zero_grad()
        amp = self._config["enable_amp"] and not isinstance(self._model, PaneModel)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=amp):
            losses = self._model.calculate_loss(batch)
        loss: Any = sum(losses) if isinstance(losses, tuple) else losses
        loss.backward()
        self._total += loss.detach().sum()
        self._shard.average([p.grad for p in self._model.parameters() if p.grad is not None])
        if self._config["clip_grad_norm"]:
            torch.nn.utils.clip_grad_norm_(
                self._model.parameters(), **self._config["clip_grad_norm"]
            )
        self._optimiser.step()

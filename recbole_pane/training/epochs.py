"""Trains a model an epoch at a time."""

import math
import random
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from recbole.data.dataloader import AbstractDataLoader
from recbole.data.interaction import Interaction
from torch import Tensor, nn
from tqdm import tqdm

from recbole_pane.errors import PaneError
from recbole_pane.models.hooks import hooks_of
from recbole_pane.nn.shard import Shard
from recbole_pane.protocol.eval_loaders import Loader
from recbole_pane.settings.schema import TrainingSettings
from recbole_pane.training.optimiser import FusedAdam, Optimiser
from recbole_pane.training.replay import ReplayedStep

# Past this, a step is long enough to hide its launches, and a recording would double its memory.
_MOST_REPLAYED_RATINGS = 20_000_000


class EpochRunner:
    def __init__(
        self,
        model: nn.Module,
        optimiser: Optimiser,
        loader: Any,
        settings: TrainingSettings,
        device: torch.device,
    ) -> None:
        self._model: Any = model
        self._hooks = hooks_of(model)
        self._optimiser = optimiser
        self._loader = loader
        self._settings = settings
        self._device = device
        self._division = self._hooks.division
        self._shard = self._division.replicas
        self._node_tables = self._hooks.node_tables()
        self._total = torch.zeros((), device=device)
        self._replay = ReplayedStep(self._step) if self._can_replay() else None
        # Seeds can differ between workers, and so can the signs of a GPU's singular vectors.
        Shard.current().broadcast(self._shared(model.state_dict()))
        if settings.samples_dynamically:
            loader.get_model(model)

    def _shared(self, named: Mapping[str, Tensor]) -> list[Tensor]:
        """Views of what all workers hold of these weights, or of their gradients."""
        return [
            self._division.shared(tensor) if name in self._node_tables else tensor
            for name, tensor in named.items()
        ]

    def _combine(self, tensors: list[Tensor]) -> None:
        """Turn this worker's loss or gradients into the whole run's."""
        self._shard.average(tensors)
        for tensor in tensors:
            self._division.add_up_(tensor)

    def _can_replay(self) -> bool:
        return (
            self._device.type == "cuda"
            and Shard.current().count == 1
            and self._hooks.replayable
            and isinstance(self._optimiser, FusedAdam)
            and isinstance(self._loader, Loader)
            and len(self._loader.dataset) <= _MOST_REPLAYED_RATINGS
        )

    def run(self, epoch: int, bar: "tqdm[Any] | None" = None) -> float:
        """The epoch's total loss."""
        self._seed(epoch)
        self._model.train()
        self._hooks.begin_epoch(epoch)
        self._total.zero_()
        for batch in self._loader:
            if self._replay:
                self._replay(batch, self._hooks.step_variant)
            else:
                self._step(batch)
            if bar is not None:
                bar.update()
        self._combine([self._total])
        total = float(self._total)
        if not math.isfinite(total):
            raise PaneError(
                f"The loss became NaN or infinite in epoch {epoch}. Try a learning_rate below "
                f"{self._settings.learning_rate:g}."
            )
        return total

    def _seed(self, epoch: int) -> None:
        """Each epoch draws from its own seed, so a resumed run needs no generator's state."""
        seed = int(np.random.SeedSequence([self._settings.seed, epoch]).generate_state(1)[0])
        seed = self._division.own_seed(seed)
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if self._device.type == "cuda":
            torch.cuda.manual_seed(seed)
        if isinstance(self._loader, AbstractDataLoader):
            self._loader.generator.manual_seed(seed)

    def _own_share(self, batch: Interaction) -> tuple[Interaction, float]:
        """This worker's rows, and the weight of their mean loss in the workers' mean."""
        shard = self._shard
        # Every worker must step, so a batch too small to share is taken whole by each.
        if shard.count == 1 or self._hooks.takes_whole_batch or len(batch) < shard.count:
            return batch, 1.0
        share = batch[shard.of(len(batch))]
        return share, len(share) * shard.count / len(batch)

    def _step(self, batch: Interaction) -> None:
        model = self._model
        share, weight = self._own_share(batch)
        model.zero_grad()
        with (
            torch.autocast(self._device.type, torch.bfloat16)
            if self._settings.enable_amp
            else nullcontext()
        ):
            losses = model.calculate_loss(share.to(self._device))
        loss: Any = sum(losses) if isinstance(losses, tuple) else losses
        if weight != 1:
            loss = loss * weight
        loss.backward()
        self._total += loss.detach().sum()
        gradients = {name: p.grad for name, p in model.named_parameters() if p.grad is not None}
        self._combine(self._shared(gradients))
        if self._settings.clip_grad_norm:
            nn.utils.clip_grad_norm_(model.parameters(), **self._settings.clip_grad_norm)
        self._optimiser.step()

"""Adam, straight on PyTorch's fused kernel.

`torch.optim.Adam` imports the compiler stack when it is built, which adds 0.9 s to every fit
and update: longer than a small data set takes to train.
"""

from typing import Any

import torch
from torch import nn
from torch.optim.adam import adam

from recbole_pane.models.hooks import hooks_of
from recbole_pane.settings.schema import TrainingSettings

ADAMS = ("adam", "adamw")


class FusedAdam:
    def __init__(
        self,
        groups: list[tuple[list[nn.Parameter], float]],
        weight_decay: float,
        decoupled: bool,
        momentum: float,
    ) -> None:
        """Each group is its parameters and their learning rate."""
        self._groups = groups
        self._weight_decay = weight_decay
        self._decoupled = decoupled
        self._momentum = momentum
        self._state = {
            p: [torch.zeros_like(p), torch.zeros_like(p), torch.zeros((), device=p.device)]
            for parameters, _ in groups
            for p in parameters
        }

    @torch.no_grad()
    def step(self) -> None:
        for parameters, rate in self._groups:
            active: list[Any] = [p for p in parameters if p.grad is not None]
            means, squares, steps = ([self._state[p][n] for p in active] for n in range(3))
            adam(
                active,
                [p.grad for p in active],
                means,
                squares,
                [],
                steps,
                fused=True,
                decoupled_weight_decay=self._decoupled,
                amsgrad=False,
                beta1=self._momentum,
                beta2=0.999,
                lr=rate,
                weight_decay=self._weight_decay,
                eps=1e-8,
                maximize=False,
            )

    def state_dict(self) -> dict[str, Any]:
        return {"moments": list(self._state.values())}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for own, stored in zip(self._state.values(), saved["moments"], strict=True):
            for tensor, value in zip(own, stored, strict=True):
                tensor.copy_(value)


Optimiser = FusedAdam | torch.optim.Optimizer


def build_optimiser(model: nn.Module, settings: TrainingSettings) -> Optimiser:
    hooks = hooks_of(model)
    groups = [
        (parameters, multiple * settings.learning_rate)
        for parameters, multiple in hooks.parameter_groups(dict(model.named_parameters()))
        if parameters
    ]
    learner = settings.learner.lower()
    if learner in ADAMS:
        return FusedAdam(groups, settings.weight_decay, learner == "adamw", settings.adam_beta1)
    others = {
        "sgd": torch.optim.SGD,
        "adagrad": torch.optim.Adagrad,
        "rmsprop": torch.optim.RMSprop,
    }
    specs = [{"params": parameters, "lr": rate} for parameters, rate in groups]
    return others[learner](specs, weight_decay=settings.weight_decay)

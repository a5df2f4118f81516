"""The settings that a sweep or a comparison goes by, whatever the model."""

from typing import Any

import torch
from pydantic import ConfigDict
from recbole.utils import EvaluatorType

from recbole_pane.settings.defaults import usual_k
from recbole_pane.settings.schema import EvaluationSettings


class JobSettings(EvaluationSettings):
    """Those with a default are missing from some models' configs."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    model: str
    seed: int
    device: torch.device
    use_gpu: bool
    gpu_id: str
    show_progress: bool
    eval_step: int
    eval_args: dict[str, Any]
    eval_type: EvaluatorType
    benchmark_filename: list[str] | None
    signed: bool | None = None  # None under RecBole's own data set and loaders
    split_seed: int | None = None
    folds: int | None = None
    refit: bool | str = False
    tuned: bool = False
    recipe: object = None
    embedding_size: object = None

    @property
    def ranks_items(self) -> bool:
        return self.eval_type == EvaluatorType.RANKING

    @property
    def has_our_protocol(self) -> bool:
        return self.signed is not None

    @property
    def wants_gpu(self) -> bool:
        """Whether a run may use a GPU where there is one."""
        return self.use_gpu and self.gpu_id not in ("", "None")

    @property
    def valid_sign(self) -> int:
        """Times a validation score, it gives a number of which more is better."""
        return 1 if self.valid_metric_bigger else -1

    @property
    def usual_k(self) -> int:
        return usual_k(self.topk)

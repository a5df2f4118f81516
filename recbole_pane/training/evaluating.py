"""The evaluating half of our trainer."""

from logging import getLogger
from typing import Any

import torch
from recbole.evaluator import Collector, Evaluator
from recbole.trainer import Trainer
from recbole.utils import ModelType, WandbLogger

from recbole_pane.data.eval_loaders import FullLoader, RankingLoader
from recbole_pane.errors import PaneError
from recbole_pane.evaluation.filter_choice import judge_filters
from recbole_pane.evaluation.held_out_scores import PAIRS_AT_ONCE
from recbole_pane.evaluation.metrics import Hits
from recbole_pane.evaluation.ranking import has_every_metric, judge, summarise
from recbole_pane.models.base import DataSize
from recbole_pane.models.panegnn import PANEGNN
from recbole_pane.nn.blocks import top_k

# Validation may compute this many scores for each rating's worth of training since the last one,
# which keeps it the cheaper of the two; and always this many.
_SCORES_PER_WORK = 3
_FEW_SCORES = 100_000_000


class EvaluatingTrainer(Trainer):
    """Scores batches with RecBole's own methods, and judges the top lists on the device."""

    def __init__(self, config: Any, model: Any) -> None:
        # RecBole's constructor would build an optimiser and write two folders.
        self.config, self.model, self.device = config, model, config["device"]
        self.logger, self.wandblogger = getLogger(), WandbLogger(config)
        self.eval_collector, self.evaluator = Collector(config), Evaluator(config)
        self.test_batch_size = config["eval_batch_size"] or PAIRS_AT_ONCE
        self.gpu_available = self.device.type == "cuda"
        self.item_tensor = self.tot_item_num = None

    def measure(self, loader: Any, show_progress: bool = False) -> dict[str, float]:
        """The metrics of the model as it stands."""
        if not (isinstance(loader, RankingLoader) and has_every_metric(self.config)):
            result = Trainer.evaluate(self, loader, load_best_model=False, show_progress=False)
            return {name: float(value) for name, value in result.items()}
        return summarise(self.hits(loader, show_progress), self.model, loader, self.config)

    def hits(self, loader: RankingLoader, show_progress: bool = False) -> Hits:
        self.model.eval()
        # A subclass may have a `full_sort_predict` of its own.
        if type(self.model) is PANEGNN and isinstance(loader, FullLoader):
            return judge_filters(self.model, loader, [self.model.filter], show_progress)[0]
        self.tot_item_num = loader.dataset.item_num
        if self.item_tensor is None:
            self.item_tensor = loader.dataset.get_item_feature().to(self.device)
        score = (
            self._full_sort_batch_eval
            if isinstance(loader, FullLoader)
            else self._neg_sample_batch_eval
        )
        # Where scores tie, only PyTorch's own top-k picks the same items as RecBole does.
        pick: Any = torch.topk if self.config["MODEL_TYPE"] == ModelType.TRADITIONAL else top_k
        return judge(
            loader, lambda batch, k: [pick(score(batch)[1], k)[1]], show_progress=show_progress
        )[0]

    def validation_sample(self, train: Any, valid: Any) -> Any:
        """`valid`, or on large data a fixed sample of its users."""
        if not valid:
            raise PaneError(
                "The validation set is empty, or holds no like. Give it a larger share in "
                "eval_args, or train for a fixed number of epochs with --eval_step=0."
            )
        if not isinstance(valid, RankingLoader) or (wanted := self.config["valid_users"]) == "all":
            return valid
        if wanted == "auto":
            size = DataSize.of(train.dataset)
            budget = _SCORES_PER_WORK * size.pass_work * self.config["eval_step"]
            wanted = max(budget, _FEW_SCORES) // size.items
        if wanted >= (n_users := len(valid.held_out.users)):
            return valid
        self.logger.info("Validating on %d of %d users.", wanted, n_users)
        order = torch.randperm(
            n_users, generator=torch.Generator().manual_seed(valid.dataset.split_seed)
        )
        return valid.restricted(order[:wanted].sort().values.to(self.device))

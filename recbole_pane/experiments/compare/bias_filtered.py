"""The control that puts a trained model under our ranking rule, with a filter of biases."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch
from recbole.data.interaction import Interaction
from recbole.trainer import Trainer
from torch import Tensor

from recbole_pane.models.base import ScoringModel
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.protocol.eval_loaders import AnyLoader, RankingLoader
from recbole_pane.ranking.bias_filter import BiasFilterScorer
from recbole_pane.ranking.fitting.caution import USUAL_GAMMA
from recbole_pane.ranking.fitting.choice import Choices
from recbole_pane.ranking.fitting.shortlists import Case
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.scorer import Scorer
from recbole_pane.settings.schema import EvaluationSettings
from recbole_pane.training import validation
from recbole_pane.training.trainer import PaneTrainer

_CHOSEN = ("gamma", "delta", "interest", "popularity")


class BiasFiltered(ScoringModel):
    """Reads the weights of `trainer`'s model whenever it builds its scorer."""

    rule = Rule(calibrated=True, gamma=USUAL_GAMMA)

    def __init__(self, trainer: Trainer, train: SignedDataset) -> None:
        super().__init__(trainer.config, train)
        self.baseline = trainer.model
        self._trainer = trainer

    @contextmanager
    def chosen_on(self, valid: AnyLoader, parts: list[SignedDataset]) -> Iterator[None]:
        """Train inside this block. The rule is chosen before any refit on the `valid` rows."""
        trainer = self._trainer
        if trainer.config["refit"]:
            trainer.before_refit = lambda: self.choose_rule(valid)
            yield
            self._set_data(parts[0].with_valid(parts[1]))
            return
        yield
        if not isinstance(trainer, PaneTrainer):
            trainer.evaluate(valid)  # which takes RecBole's trainers back to their best epoch
        self.choose_rule(valid)

    def choose_rule(self, valid: AnyLoader) -> None:
        """As PANE-GNN's is chosen."""
        if isinstance(valid, RankingLoader) and valid:
            self.eval()
            metric = validation.top_k_metric(EvaluationSettings.read(self._trainer.config))
            choices = Choices(self.rule, _CHOSEN, self.scorer.terms, metric)
            case = Case(self.scorer, valid.held_out)
            self.rule = replace(choices.fit("timeless", case), cold_weights={})

    def build_scorer(self) -> Scorer:
        return BiasFilterScorer(self.data, self._baseline_scores)

    @torch.no_grad()
    def _baseline_scores(self, users: Tensor) -> Tensor:
        batch = Interaction({self.USER_ID: users})
        try:
            scores = self.baseline.full_sort_predict(batch)
        except NotImplementedError:  # RecBole's way of saying that a model scores only pairs
            pairs = batch.repeat_interleave(self.n_items)
            pairs[self.ITEM_ID] = torch.arange(self.n_items).to(users).repeat(len(users))
            scores = self.baseline.predict(pairs)
        return scores.to(users.device).float().view(len(users), self.n_items)

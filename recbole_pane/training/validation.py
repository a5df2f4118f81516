"""Whom validation judges, and what it chooses besides the epoch."""

from dataclasses import asdict
from typing import Any

import torch

from recbole_pane.errors import PaneError
from recbole_pane.models.hooks import DataSize, Hooks
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.protocol.eval_loaders import RankingLoader
from recbole_pane.ranking.divided import gathered
from recbole_pane.ranking.fitting.cases import Validation
from recbole_pane.ranking.fitting.choice import Choices, fit_rule
from recbole_pane.ranking.metrics import TOP_K_METRICS, TopKMetric
from recbole_pane.ranking.ranker import Ranker
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.scorer import Scorer
from recbole_pane.settings.schema import EvaluationSettings

# Validation may compute this many scores for each rating's worth of training since the last one,
# which keeps it the cheaper of the two; and always this many.
_SCORES_PER_WORK = 3
_FEW_SCORES = 100_000_000
_MOST_GATHERED_USERS = 50_000


def sample(train: SignedDataset, valid: Any, settings: EvaluationSettings, eval_step: int) -> Any:
    """The loader `valid`, or one for as many of its users as `valid_users` allows."""
    if not valid:
        raise PaneError(
            "The validation set is empty, or holds no like. Give it a larger share in "
            "eval_args, or train for a fixed number of epochs with --eval_step=0."
        )
    n_users = settings.valid_users
    if not isinstance(valid, RankingLoader) or n_users == "all":
        return valid
    if n_users == "auto":
        size = DataSize.of(train).of_all_workers(train.division)
        n_users = max(_SCORES_PER_WORK * size.epoch_work * eval_step, _FEW_SCORES) // size.items
    return valid.sample(n_users)


def top_k_metric(settings: EvaluationSettings) -> TopKMetric:
    """The validation metric, if each user has a value of it."""
    metric, _, k = settings.valid_metric.lower().partition("@")
    if metric in TOP_K_METRICS:
        return TopKMetric(metric, int(k))
    return TopKMetric("signedndcg", max(settings.topk))


def validation_of(scorer: Scorer, valid: RankingLoader) -> Validation:
    """Where the users are divided, of all the workers'."""
    part = valid.dataset
    division = part.division
    if division.is_divided:
        valid = valid.sample(_MOST_GATHERED_USERS)
    counts = division.add_up_(scorer.data.rows.items.bincount(minlength=scorer.n_items))
    events = part.data.events.to(scorer.device)
    seed = part.protocol.seed_of_split
    barred = counts == 0
    catalogue = scorer.data.catalogue
    if catalogue is not None and scorer.uses_catalogue:
        barred &= torch.from_numpy(catalogue.rows_of(scorer.data.items) < 0).to(scorer.device)
    own = Validation(scorer, valid.held_out, events, barred, seed, part.is_sequential)
    return gathered(own, division) if division.is_divided else own


def choose_rule(hooks: Hooks, valid: Any, settings: EvaluationSettings) -> None:
    scorer = hooks.scorer_for_choices()
    if scorer is None or not (hooks.open_choices and isinstance(valid, RankingLoader)):
        return
    division = hooks.division
    validation = validation_of(scorer, valid)
    rule = hooks.rule
    if division.shard.rank == 0:
        choices = Choices(rule, hooks.open_choices, scorer.terms, top_k_metric(settings))
        rule = fit_rule(choices, validation)
    hooks.rule = Rule(**division.plain_of_first(asdict(rule))) if division.is_divided else rule


def describe_rule(ranker: Ranker) -> str:
    """The weights, and the share of items filtered for some evenly spaced users."""
    rule = ranker.rule
    if rule == Rule():
        return ""
    scenarios = {"discover": rule} | {name: rule.of_scenario(name) for name in rule.scenarios}
    lines = [f"Ranking for {name}: {_weights(each)}." for name, each in scenarios.items()]
    share = 0.0
    if rule.delta is not None and ranker.scorer.has_disinterest:
        disinterest = ranker.scores(ranker.scorer.spaced_users()).disinterest
        assert disinterest is not None
        share = float((disinterest[:, 1:] >= rule.cut).float().mean())
    delta = "off" if rule.delta is None else rule.delta
    lines.append(
        f"Dislikes: neighbour_weight = {rule.neighbour_weight}, delta = {delta}; {share:.1%} of "
        "items filtered."
    )
    return "\n".join(lines)


def _weights(rule: Rule) -> str:
    weights = {name: weight for name, weight in rule.weights.items() if weight}
    return ", ".join(f"{name} = {w:g}" for name, w in (weights | {"gamma": rule.gamma}).items())

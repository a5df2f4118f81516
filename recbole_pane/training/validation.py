"""Whom validation judges, and what it chooses besides the epoch."""

from dataclasses import asdict
from typing import Any

from recbole_pane.errors import PaneError
from recbole_pane.models.hooks import DataSize, Hooks
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.protocol.eval_loaders import RankingLoader
from recbole_pane.ranking import choice
from recbole_pane.ranking.candidates import Yardstick
from recbole_pane.ranking.divided import gathered
from recbole_pane.ranking.metrics import TOP_K_METRICS
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.stage import Ranker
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


def yardstick(settings: EvaluationSettings) -> Yardstick:
    """The validation metric, if each user has a value of it."""
    metric, _, k = settings.valid_metric.lower().partition("@")
    if metric in TOP_K_METRICS:
        return Yardstick(metric, int(k))
    return Yardstick("signedndcg", max(settings.topk))


def choose_rule(hooks: Hooks, valid: Any, settings: EvaluationSettings) -> None:
    scorer = hooks.scorer_for_choices()
    if scorer is None or not isinstance(valid, RankingLoader):
        return
    division = hooks.division
    held_out = valid.held_out
    if division.is_divided:
        scorer, held_out = gathered(scorer, valid.sample(_MOST_GATHERED_USERS).held_out, division)
    rule = hooks.rule
    if division.shard.rank == 0:
        seed = valid.dataset.protocol.seed_of_split
        validation = choice.Validation(held_out, yardstick(settings), seed)
        rule = choice.choose_rule(Ranker(scorer, rule), hooks.open_choices, validation)
    hooks.rule = Rule(**division.plain_of_first(asdict(rule))) if division.is_divided else rule


def describe_rule(ranker: Ranker) -> str:
    """The weights, and the share of items filtered for some evenly spaced users."""
    scorer = ranker.scorer
    rule = ranker.rule
    if rule == Rule():
        return ""
    weights = asdict(rule) | {"delta": "off" if rule.delta is None else rule.delta}
    del weights["calibrated"]
    text = "Ranking: " + ", ".join(f"{name} = {value}" for name, value in weights.items())
    users = scorer.spaced_users()
    disinterest = None if rule.delta is None else scorer.scores(users, rule).disinterest
    share = 0 if disinterest is None else float((disinterest[:, 1:] >= rule.cut).float().mean())
    return f"{text}; {share:.1%} of items filtered."

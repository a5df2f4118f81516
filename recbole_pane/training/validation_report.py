"""How a fitted model did on its validation rows, beside popularity."""

from logging import INFO, getLogger
from typing import Any, TypedDict

from recbole_pane.data.held_out import HeldOut
from recbole_pane.evaluation.evaluator import judge_ranker
from recbole_pane.protocol.eval_loaders import RankingLoader
from recbole_pane.ranking import baselines, choice
from recbole_pane.ranking.candidates import Yardstick
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.stage import Ranker
from recbole_pane.training import validation
from recbole_pane.training.progress import is_beyond_noise
from recbole_pane.training.trainer import PaneTrainer

logger = getLogger(__name__)

_MOST_USERS = 2000


class Figure(TypedDict, total=False):
    rows: str  # "random" or "latest"
    metric: str
    model: float
    popularity: float
    users: int
    beats_popularity: bool  # beyond the noise


def validation_figures(trainer: PaneTrainer, valid: Any) -> list[Figure]:
    ranker = trainer.hooks.ranker()
    if ranker is None or not isinstance(valid, RankingLoader):
        metric = trainer.valid_metric
        return [Figure(rows="random", metric=metric, model=trainer.measure(valid)[metric])]
    yardstick = validation.yardstick(trainer.evaluation)
    earlier, later = choice.split_in_time(ranker.scorer, valid.held_out)
    figures = []
    if earlier is not None:
        rule = ranker.rule if later is None else choice.without_time(ranker.rule)
        figures.append(_figure("random", Ranker(ranker.scorer, rule), earlier, yardstick))
    if later is not None:
        figures.append(_figure("latest", ranker, later, yardstick))
    return figures


def _figure(rows: str, ranker: Ranker, held_out: HeldOut, yardstick: Yardstick) -> Figure:
    held_out = held_out.sample(_MOST_USERS, 0)
    own, popular = (
        yardstick.of(judge_ranker(each, held_out, yardstick.k))
        for each in (ranker, baselines.popularity(ranker.scorer.known))
    )
    return Figure(
        rows=rows,
        metric=f"{yardstick.metric}@{yardstick.k}",
        model=round(yardstick.sign * float(own.nanmean()), 4),
        popularity=round(yardstick.sign * float(popular.nanmean()), 4),
        users=len(held_out.users),
        beats_popularity=is_beyond_noise(own - popular, choice.NOISE),
    )


def log_verdict(trainer: PaneTrainer, figures: list[Figure]) -> None:
    ranker = trainer.hooks.ranker()
    if ranker is not None and ranker.rule != Rule() and logger.isEnabledFor(INFO):
        logger.info(validation.describe_rule(ranker))
    for figure in figures:
        line = f"Validation {figure['metric']} on the {figure['rows']} rows: {figure['model']:.4f}"
        if "popularity" in figure:
            line += (
                f", against {figure['popularity']:.4f} for popularity ({figure['users']:,} users)"
            )
        logger.info("%s.", line)
    verdicts = [figure["beats_popularity"] for figure in figures if "popularity" in figure]
    if verdicts and not any(verdicts) and trainer.config["model"] != "Pop":
        logger.warning("On these rows, the model is no better than listing the most liked items.")

"""How a fitted model did on its validation rows, beside the lists that it has to beat."""

from dataclasses import replace
from logging import INFO, getLogger
from typing import Any, TypedDict

from recbole_pane.data.held_out import HeldOut
from recbole_pane.evaluation.evaluator import top_items
from recbole_pane.nn.division import Division
from recbole_pane.protocol.eval_loaders import RankingLoader
from recbole_pane.ranking import baselines
from recbole_pane.ranking.fitting.choice import Choices
from recbole_pane.ranking.metrics import NOISE, Hits, TopKMetric, variety
from recbole_pane.ranking.ranker import Ranker
from recbole_pane.ranking.rule import Rule
from recbole_pane.training import validation
from recbole_pane.training.progress import is_beyond_noise
from recbole_pane.training.trainer import PaneTrainer

logger = getLogger(__name__)

_MOST_USERS = 2000


class ValidationResult(TypedDict, total=False):
    rows: str  # "random" or "latest"
    metric: str
    model: float
    popularity: float
    recent_popularity: float
    users: int
    beats_popularity: bool  # beyond the noise
    coverage: float  # the share of the items that are in some list
    commonest: float  # the share of the lists that hold the commonest item


def validation_figures(trainer: PaneTrainer, valid: Any) -> list[ValidationResult]:
    hooks = trainer.hooks
    ranker = hooks.ranker()
    if ranker is None or not isinstance(valid, RankingLoader):
        name = trainer.valid_metric
        return [ValidationResult(rows="random", metric=name, model=trainer.measure(valid)[name])]
    metric = validation.top_k_metric(trainer.evaluation)
    rows = validation.validation_of(ranker.scorer, valid)
    ranker = replace(ranker, scorer=rows.scorer)
    earlier, later = rows.periods
    results = []
    if earlier is not None:
        choices = Choices(ranker.rule, hooks.open_choices, ranker.scorer.terms, metric)
        timeless = ranker if later is None else replace(ranker, rule=choices.start("timeless"))
        results.append(_result("random", timeless, earlier, metric, hooks.division))
    if later is not None:
        results.append(_result("latest", ranker, later, metric, hooks.division))
    return results


def _result(
    rows: str, ranker: Ranker, held_out: HeldOut, metric: TopKMetric, division: Division
) -> ValidationResult:
    held_out = held_out.sample(_MOST_USERS, 0)
    data = ranker.scorer.data
    rankers = {"model": ranker, "popularity": baselines.popularity(data)}
    if rows == "latest" and (recent := baselines.recent_popularity(data)):
        rankers["recent_popularity"] = recent
    lists = {name: top_items(each, held_out, metric.k, division) for name, each in rankers.items()}
    values = {n: metric.of(Hits.of(held_out, held_out.users, items)) for n, items in lists.items()}
    means = {name: metric.sign * float(each.nanmean()) for name, each in values.items()}
    means |= variety(lists["model"].flatten().bincount(minlength=data.n_items), len(held_out.users))
    figures: dict[str, Any] = {name: round(mean, 4) for name, mean in means.items()}
    result: ValidationResult = {"rows": rows, "metric": f"{metric.name}@{metric.k}", **figures}  # type: ignore[typeddict-item]
    result["users"] = len(held_out.users)
    result["beats_popularity"] = is_beyond_noise(values["model"] - values["popularity"], NOISE)
    return result


def log_validation(trainer: PaneTrainer, results: list[ValidationResult]) -> None:
    ranker = trainer.hooks.ranker()
    if ranker is not None and ranker.rule != Rule() and logger.isEnabledFor(INFO):
        logger.info(validation.describe_rule(ranker))
    for result in results:
        logger.info(_describe(result))
    wins = [result["beats_popularity"] for result in results if "popularity" in result]
    if wins and not any(wins) and trainer.config["model"] != "Pop":
        logger.warning("On these rows, the model is no better than listing the most liked items.")


def _describe(result: ValidationResult) -> str:
    line = f"Validation {result['metric']} on the {result['rows']} rows: {result['model']:.4f}"
    if "popularity" not in result:
        return f"{line}."
    line += f", against {result['popularity']:.4f} for popularity"
    if "recent_popularity" in result:
        line += f" and {result['recent_popularity']:.4f} for recent popularity"
    return (
        f"{line} ({result['users']:,} users). Their lists cover {result['coverage']:.1%} of the "
        f"items, and the commonest is in {result['commonest']:.0%} of them."
    )

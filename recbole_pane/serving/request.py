"""Turns an audience into the table of its recommendations."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from recbole_pane.nn.blocks import users_at_once
from recbole_pane.ranking.best_items import BestItems
from recbole_pane.ranking.rule import Filter, Scores
from recbole_pane.serving.audience import Audience
from recbole_pane.serving.served_model import ServedModel


class Request:
    def __init__(
        self, model: ServedModel, audience: Audience, k: int, rule: Filter, barred: Tensor | None
    ) -> None:
        self._model, self._audience, self._k, self._rule, self._barred = (
            model,
            audience,
            k,
            rule,
            barred,
        )
        self._best = BestItems(rule, len(audience.numbers) * len(model.items), model.device)

    @torch.inference_mode()
    def table(self, span: slice, strict: bool, labelled: bool) -> pd.DataFrame:
        """The rows for a span of the audience."""
        model, numbers, is_cold = (
            self._model,
            self._audience.numbers[span],
            self._audience.is_cold[span],
        )
        step = users_at_once(len(model.items), model.device)
        blocks = [self._personal(some) for some in numbers.split(step)]
        scores, items, disinterest = (
            torch.cat(column).cpu() for column in zip(*blocks, strict=True)
        )
        for cold in torch.from_numpy(np.flatnonzero(is_cold)).split(step) if is_cold.any() else ():
            counts = self._hide(model.like_counts.repeat(len(cold), 1), numbers[cold])
            scores[cold], items[cold] = (column.cpu() for column in counts.topk(self._k))
            disinterest[cold] = torch.nan
        filtered = (disinterest >= self._rule.cut).numpy()
        keep = np.isfinite(scores.numpy()) & ~(filtered & strict)
        positions, ranks = np.nonzero(keep)
        columns = {
            "user_id": self._audience.names[span].take(positions),
            "item_id": model.item_ids.names(items.numpy()[keep]),
            "rank": ranks + 1,
            "score": scores.numpy()[keep],
            "dislike_probability": model.probability(disinterest).numpy()[keep],
            "filtered": filtered[keep],
        }
        if labelled:
            columns["source"] = np.where(is_cold[positions], "popular", "model")
        return pd.DataFrame(columns, copy=False)

    def _personal(self, numbers: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        scores = Scores(self._audience.vectors(self._model, numbers), self._model.items)
        self._hide(scores.interest, numbers)
        best, items = self._best(scores, self._k)
        return best, items, scores.disinterest_at(items)

    def _hide(self, scores: Tensor, numbers: Tensor) -> Tensor:
        scores[:, 0] = scores[self._audience.rated.of(numbers)] = -torch.inf
        return scores if self._barred is None else scores.masked_fill_(self._barred, -torch.inf)

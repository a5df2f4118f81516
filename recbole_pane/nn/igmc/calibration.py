"""Suits a trained IGMC to a history, by blending it with that history's user and item biases."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from recbole_pane.nn.sparse.graph import Graph

_PENALTIES = (0.5, 1, 2, 5, 10, 20, 50)
_ROUNDS = 15
# A blend must explain this many times what chance would, before it gets any weight.
_EVIDENCE = 2


@dataclass(frozen=True)
class Biases:
    """rating ≈ mean + the user's bias + the item's bias."""

    mean: float
    of_users: Tensor
    of_items: Tensor
    left_out_errors: Tensor  # for each edge, about what its error would be had it been left out

    @classmethod
    def fit(cls, graph: Graph, ratings: Tensor) -> "Biases":
        """Ridge regression on the `ratings` of `graph`'s edges, with penalties chosen on them."""

        def error(user_penalty: float, item_penalty: float) -> float:
            biases = cls._fit(graph, ratings, user_penalty, item_penalty)
            return float(biases.left_out_errors.square().mean())

        for_users = min(_PENALTIES, key=lambda penalty: error(penalty, 5))
        for_items = min(_PENALTIES, key=lambda penalty: error(for_users, penalty))
        return cls._fit(graph, ratings, for_users, for_items)

    @classmethod
    def _fit(cls, graph: Graph, ratings: Tensor, user_penalty: float, item_penalty: float) -> Self:
        mean = float(ratings.mean(dtype=torch.float64))
        centred = ratings - mean
        ones = torch.ones_like(ratings)
        user_counts = graph.user_rows.offsets.diff()[:, None] + user_penalty
        item_counts = graph.item_rows.offsets.diff()[:, None] + item_penalty
        user_totals = graph.user_sums(centred)[:, None]
        item_totals = graph.item_sums(centred)[:, None]
        of_users = torch.zeros_like(user_totals)
        for _ in range(_ROUNDS):
            of_items = (item_totals - graph.item_rows.multiply(ones, of_users)) / item_counts
            of_users = (user_totals - graph.user_rows.multiply(ones, of_items)) / user_counts
        errors = centred - torch.add(*graph.at_ends(of_users[:, 0], of_items[:, 0]))
        # Sherman-Morrison, taking the other users' and items' biases as fixed.
        leverages = graph.at_ends(1 / (user_counts[:, 0] - 1), 1 / (item_counts[:, 0] - 1))
        errors *= 1 + torch.add(*leverages)
        return cls(mean, of_users[:, 0].double(), of_items[:, 0].double(), errors.double())

    def predict(self, users: Tensor, items: Tensor) -> Tensor:
        """The rating of each pair of `users` and `items`."""
        return self.mean + self.of_users[users] + self.of_items[items]


@dataclass(frozen=True)
class Blend:
    """A linear correction to the biases' predictions, from the network's."""

    centres: Tensor
    weights: Tensor

    @classmethod
    def fit(cls, by_network: Tensor, by_biases: Tensor, ratings: Tensor) -> Self:
        """By least squares, shrunk towards no correction where the gain could be chance.

        Args:
            by_network: Predictions of some ratings, each made without that rating.
            by_biases: Likewise.
            ratings: Their true values.
        """
        inputs = torch.stack([by_network.double(), by_biases], dim=1)
        centres = inputs.mean(0)
        errors = ratings - by_biases
        weights = torch.linalg.pinv(inputs - centres, atol=1e-5) @ errors
        gain = float(((inputs - centres) @ weights).square().sum())
        by_chance = _EVIDENCE * len(weights) * float(errors.square().mean())
        trust = 1 - by_chance / gain if gain > by_chance else 0.0
        return cls(centres, trust * weights)

    def correction(self, by_network: Tensor, by_biases: Tensor) -> Tensor:
        """What to add to `by_biases`, given the network's predictions for the same pairs."""
        return (torch.stack([by_network.double(), by_biases], dim=1) - self.centres) @ self.weights

"""PANE-GNN for RecBole: recommendations from likes and dislikes.

Importing the package registers it with RecBole. The names below load on first use, so that
serving never waits for RecBole, nor a plain run for Ray.
"""

from importlib import import_module
from typing import Any

from recbole_pane import plugin
from recbole_pane.errors import PaneError

_HOMES = {
    "run": "experiments.run",
    "fit": "experiments.fit",
    "compare": "experiments.compare.comparison",
    "tune": "experiments.tune.tuning",
    "import_ratings": "data.importing",
    "Recommender": "serving.recommender",
    "RatingPredictor": "serving.rating_predictor",
}
__all__ = ["PaneError"]
__all__ += _HOMES

plugin.install()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

"""PANE-GNN for RecBole: recommendations from likes and dislikes.

Importing the package registers it with RecBole. The names below load on first use, so that
serving never waits for RecBole, nor a plain run for Ray.
"""

import ast
import warnings
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from recbole_pane import plugin
from recbole_pane.errors import PaneError
from recbole_pane.version import VERSION

if TYPE_CHECKING:
    from recbole_pane.data.importing import import_ratings
    from recbole_pane.data.interactions import Interactions
    from recbole_pane.data.published import fetch_dataset
    from recbole_pane.experiments.compare.comparison import Comparison, compare
    from recbole_pane.experiments.tune.tuning import TuneResult, tune
    from recbole_pane.models.base import EmbeddingModel, PaneModel, ScoringModel
    from recbole_pane.models.lightgcn import LightGCN
    from recbole_pane.models.panegnn import PANEGNN
    from recbole_pane.models.panegnn_settings import PANEGNNSettings
    from recbole_pane.ranking.scorer import Scorer
    from recbole_pane.ranking.terms import register_term
    from recbole_pane.ranking.terms.base import ColumnTerm, LinkTerm, PriorTerm
    from recbole_pane.serving.contents import ModelInfo
    from recbole_pane.serving.evaluation import Evaluation
    from recbole_pane.serving.explanation import Explanation
    from recbole_pane.serving.fit import fit
    from recbole_pane.serving.rating_predictor import RatingPredictor
    from recbole_pane.serving.recommender import Recommender
    from recbole_pane.settings.schema import EmbeddingSettings, Settings
    from recbole_pane.training.reopen import load_data_and_model
    from recbole_pane.training.run import RunResult, run

__all__ = [
    "PANEGNN", "ColumnTerm", "Comparison", "EmbeddingModel", "EmbeddingSettings", "Evaluation",
    "Explanation", "Interactions", "LightGCN", "LinkTerm", "ModelInfo", "PANEGNNSettings",
    "PaneError", "PaneModel", "PriorTerm", "RatingPredictor", "Recommender", "RunResult", "Scorer",
    "ScoringModel", "Settings", "TuneResult", "compare", "fetch_dataset", "fit", "import_ratings",
    "load_data_and_model", "register_term", "run", "tune",
]  # fmt: skip
__version__ = VERSION

plugin.install()

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Carry out that one of the imports above which gives `name`."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        [home] = (
            node.module
            for node in ast.walk(ast.parse(Path(__file__).read_bytes()))
            if isinstance(node, ast.ImportFrom) and name in (alias.name for alias in node.names)
        )
        # Several libraries add warning filters as they are imported.
        with warnings.catch_warnings():
            globals()[name] = getattr(import_module(home), name)
        return globals()[name]

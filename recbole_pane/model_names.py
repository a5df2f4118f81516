"""Which class serves each model name. Importing this loads neither RecBole nor PyTorch."""

from importlib import import_module
from typing import Any

# Models that RecBole lacks: they are registered with it.
NEW_MODELS = ("PANEGNN", "SiReN", "LRGCCF", "SGCN", "SignedEASE", "IGMC")
# Subclasses of RecBole's models: our commands use them, and RecBole's functions keep their own.
ACCELERATED_MODELS = ("LightGCN", "SGL", "NCL", "NGCF", "BPR", "EASE")


def our_model(name: str) -> Any:
    return getattr(import_module(f"recbole_pane.models.{name.lower()}"), name)

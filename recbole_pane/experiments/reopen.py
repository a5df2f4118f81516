"""RecBole's `load_data_and_model`, for our model files."""

from typing import Any

from recbole_pane.experiments.session import build_model, load_dataset, make_loaders
from recbole_pane.files import PathLike
from recbole_pane.settings.config import config_from
from recbole_pane.storage.model_file import read_model_file
from recbole_pane.training.checkpoint import check_same_data, restore

_NEEDED = ("state_dict", "other_parameter", "fingerprint", "users", "items", "refitted")


def load_data_and_model(model_file: PathLike) -> tuple[Any, ...]:
    """The config, the model, the data set, and the train, valid and test loaders."""
    config = config_from(read_model_file(model_file, only=["config"])["config"])
    saved = read_model_file(model_file, config["device"], _NEEDED)
    dataset = load_dataset(config)
    train, valid, _ = parts = dataset.build()
    check_same_data(saved, train)
    loaders = make_loaders(config, parts)
    model = build_model(config, train.with_valid(valid) if saved.get("refitted") else train)
    restore(model, saved)
    return config, model.eval(), dataset, *loaders

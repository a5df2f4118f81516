"""RecBole's `load_data_and_model`, for our model files."""

from recbole.config import Config
from recbole.data.dataset import Dataset
from torch import nn

from recbole_pane.models.registry import Model
from recbole_pane.output.files import PathLike
from recbole_pane.protocol.eval_loaders import AnyLoader
from recbole_pane.settings.checks import check_path
from recbole_pane.storage.model_file import read_model_file
from recbole_pane.system.host import host_preserved
from recbole_pane.training.checkpoint import IDENTITY, WEIGHTS, check_same_data, restore
from recbole_pane.training.config import recorded_config
from recbole_pane.training.session import build_model, load_dataset, make_loaders, split


@host_preserved()
def load_data_and_model(
    model_file: PathLike, model: Model | None = None
) -> tuple[Config, nn.Module, Dataset, AnyLoader, AnyLoader, AnyLoader]:
    """The config, the model, the data set, and the train, valid and test loaders of a run.

    Args:
        model_file: The file that the run saved.
        model: The class, or "my_module.MyModel", if the model is your own.
    """
    check_path("model_file", model_file)
    config = recorded_config(read_model_file(model_file, only=["config", "is_own_model"]), model)
    saved = read_model_file(model_file, config["device"], (*WEIGHTS, *IDENTITY, "refitted"))
    dataset = load_dataset(config)
    parts = split(dataset)
    train, valid, _ = parts
    check_same_data(saved, train)
    loaders = make_loaders(config, parts)
    rebuilt = build_model(config, train.with_valid(valid) if saved.get("refitted") else train)
    restore(rebuilt, saved)
    # A decision tree's `eval` is another method.
    if isinstance(rebuilt, nn.Module):
        rebuilt.eval()
    return config, rebuilt, dataset, *loaders

"""RecBole's checkpoints are pickles that PyTorch refuses to load; ours take their place."""

import pickle
from pathlib import Path
from typing import Any

from recbole_pane.errors import PaneError
from recbole_pane.output.files import PathLike, begins_as
from recbole_pane.plugin.overlay import Overlay


def patch_torch_files(module: Any) -> None:
    """`torch.save` and `torch.load` in RecBole's `module` write and read model files."""
    module.torch = Overlay(module.torch, save=_save, load=_load)


def patch_trainer(module: Any) -> None:
    """The trainers write model files, under names that two runs never share."""

    def unique_stamp() -> str:
        from recbole_pane.storage.model_file import unique_stamp

        return unique_stamp()

    patch_torch_files(module)
    module.get_local_time = unique_stamp


def patch_other_parameter(module: Any) -> None:
    """Some models list a layer among their other parameters. `state_dict` has its weights."""
    stock_other_parameter = module.AbstractRecommender.other_parameter

    def other_parameter(self: Any) -> dict[str, Any]:
        listed = stock_other_parameter(self)
        return {name: value for name, value in listed.items() if name not in self._modules}

    module.AbstractRecommender.other_parameter = other_parameter


def patch_ldiffrec(module: Any) -> None:
    """LDiffRec would unpickle a data set's item_emb.npy."""
    import numpy as np

    module.np = Overlay(np, load=lambda path, **_: np.load(path, allow_pickle=False))


def patch_load_data_and_model(module: Any) -> None:
    """`load_data_and_model` opens model files."""

    def load_data_and_model(model_file: Any) -> Any:
        from recbole_pane.training.reopen import load_data_and_model as ours

        return ours(model_file)

    # Swapping the code also reaches programs that imported the function before they imported us.
    module.load_data_and_model.__code__ = load_data_and_model.__code__


def _save(state: Any, path: PathLike, **_: object) -> None:
    import torch

    from recbole_pane.settings.config import plain_settings
    from recbole_pane.storage.model_file import write_model_file

    if isinstance(state, torch.nn.Module):  # from NeuMF's `dump_parameters`
        write_model_file(path, {"state_dict": state.state_dict()})
    else:
        write_model_file(path, {**state, "config": plain_settings(state["config"])})


def _load(path: PathLike, map_location: Any = "cpu", **_: object) -> dict[str, Any]:
    """A model file, or bare weights from `torch.save`, which RecBole takes without us too."""
    import torch

    from recbole_pane.storage.model_file import read_model_file

    try:
        with Path(path).open("rb") as file:
            head = file.read(64)
    except OSError as error:
        raise PaneError(f"Cannot read the model file {path}: {error.strerror}.") from error
    if begins_as("model", head):
        return read_model_file(path, map_location)
    try:
        return torch.load(path, map_location, weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, ValueError) as error:
        raise PaneError(
            f"{path} is damaged, or is a pickle of more than weights, which is not safe to open."
        ) from error

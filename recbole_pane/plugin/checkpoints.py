"""RecBole's checkpoints are pickles that PyTorch refuses to load; ours take their place."""

from typing import Any

from recbole_pane.plugin.overlay import Overlay


def patch_trainer(module: Any) -> None:
    def save(state: dict[str, Any], path: str, **_: Any) -> None:
        from recbole_pane.settings.config import plain_settings
        from recbole_pane.storage.model_file import write_model_file

        write_model_file(path, {**state, "config": plain_settings(state["config"])})

    def load(path: str, map_location: Any = "cpu", **_: Any) -> Any:
        from recbole_pane.storage.model_file import read_model_file

        return read_model_file(path, map_location)

    def unique_stamp() -> str:
        from recbole_pane.storage.model_file import unique_stamp

        return unique_stamp()

    module.torch = Overlay(module.torch, save=save, load=load)
    module.get_local_time = unique_stamp


def patch_load_data_and_model(module: Any) -> None:
    def load_data_and_model(model_file: Any) -> Any:
        from recbole_pane.experiments.reopen import load_data_and_model as ours

        return ours(model_file)

    # Swapping the code also reaches programs that imported the function before they imported us.
    module.load_data_and_model.__code__ = load_data_and_model.__code__

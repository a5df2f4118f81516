"""The loader that a config asks for, for a part of the signed protocol."""

from typing import Any

from recbole.config import Config
from recbole.data.utils import get_dataloader
from recbole.sampler import RepeatableSampler, Sampler
from recbole.utils import InputType, ModelType

from recbole_pane.data.splits import VALID
from recbole_pane.errors import PaneError
from recbole_pane.models.registry import shipped_parent
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.protocol.eval_loaders import FullLoader, Loader, RatingLoader, SampledLoader
from recbole_pane.protocol.train_loaders import Negatives, PairLoader, WholePassLoader
from recbole_pane.settings.schema import TrainingSettings


def evaluation_loader(config: Config, part: SignedDataset) -> Loader:
    device = config["device"]
    if part.traits.predicts_ratings:
        return RatingLoader(part, device)
    phase = "valid" if part.part == VALID else "test"
    mode = config["eval_args"]["mode"][phase]
    if mode == "labeled":
        raise PaneError(f"{config['model']} ranks items, so eval_args: mode cannot be labeled.")
    if mode == "full":
        return FullLoader(part, device, config["eval_batch_size"])
    sampling = config[f"{phase}_neg_sample_args"]
    by_popularity = sampling["distribution"] == "popularity"
    return SampledLoader(
        part, device, config["eval_batch_size"], sampling["sample_num"], by_popularity
    )


def training_loader(config: Config, train: SignedDataset) -> Any:
    """Ours, or else RecBole's own with a sampler that has seen no held-out row."""
    device = config["device"]
    settings = TrainingSettings.read(config)
    batch_size = settings.train_batch_size
    sampling = config["train_neg_sample_args"]
    if config["MODEL_TYPE"] == ModelType.TRADITIONAL:
        return WholePassLoader(train, device)
    if batch_size is None:
        if not train.traits.trains_on_whole_passes:
            raise PaneError(f"{config['model']} needs a train_batch_size.")
        return WholePassLoader(train, device)
    if train.traits.draws_batches_on_device and not sampling["dynamic"]:
        return PairLoader(train, device, batch_size, settings.shuffle, _negatives(config))
    sampler = None
    if sampling["distribution"] != "none":
        sampler_class = RepeatableSampler if train.protocol.repeatable else Sampler
        sampler = sampler_class("train", train, sampling["distribution"], sampling["alpha"])
        sampler = sampler.set_phase("train")
    # RecBole picks its loader by the model's name.
    kind = {"model": shipped_parent(config.model_class), "MODEL_TYPE": config["MODEL_TYPE"]}
    return get_dataloader(kind, "train")(config, train, sampler, shuffle=settings.shuffle)


def _negatives(config: Config) -> Negatives | None:
    sampling = config["train_neg_sample_args"]
    if config["MODEL_INPUT_TYPE"] != InputType.PAIRWISE:
        return None
    if sampling["distribution"] == "none":
        raise PaneError(f"{config['model']} needs train_neg_sample_args.")
    power = sampling["alpha"] if sampling["distribution"] == "popularity" else 0.0
    return Negatives(config["NEG_PREFIX"] + config["ITEM_ID_FIELD"], sampling["sample_num"], power)

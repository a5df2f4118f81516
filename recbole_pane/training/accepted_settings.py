"""Which settings a model has, and which of those would do nothing beside the others."""

import inspect
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from recbole.config import Config
from recbole.model.abstract_recommender import AbstractRecommender
from recbole.trainer import TraditionalTrainer, Trainer
from recbole.utils import InputType, ModelType

from recbole_pane.models.hooks import Hooks
from recbole_pane.models.registry import shipped_parent, stock_trainer
from recbole_pane.settings.checks import check_effect
from recbole_pane.settings.schema import DataSettings, ProtocolSettings, TrainingSettings
from recbole_pane.settings.traits import ModelTraits

# RecBole reads these, but gives them no default.
_WITHOUT_DEFAULT = ("model", "dataset", "signed", "encoding", "tail_ratio")
_OF_WORKERS = ("nproc", "world_size", "ip", "port", "group_offset", "offset", "local_rank")
_OF_CACHES = ("save_dataset", "dataset_save_path", "save_dataloaders", "dataloaders_save_path")
_OF_GRADIENTS = (
    *("learning_rate", "weight_decay", "learner", "clip_grad_norm", "enable_amp"),
    *("train_batch_size", "train_neg_sample_args", "shuffle", "worker"),
)
_OF_SEQUENCES = (
    *("ITEM_LIST_LENGTH_FIELD", "LIST_SUFFIX", "MAX_ITEM_LIST_LENGTH", "POSITION_FIELD"),
    "transform",
)
_OF_KNOWLEDGE_GRAPHS = (
    *("HEAD_ENTITY_ID_FIELD", "TAIL_ENTITY_ID_FIELD", "RELATION_ID_FIELD", "ENTITY_ID_FIELD"),
    *("kg_reverse_r", "entity_kg_num_interval", "relation_kg_num_interval"),
    *("alias_of_entity_id", "alias_of_relation_id"),
)
_SEQUENTIAL_WITH_A_GRAPH = ("GRU4RecKG", "KSR")
_OF_SIGNS = ("like_threshold", "dislike_threshold", "seen_rating")
_OF_RANKING = ("test_threshold", "repeatable", "topk", "valid_users", "stopping_noise")
_OF_EPOCHS = ("epochs", "stopping_step", "stopping_from", "stopping_noise")
_ON_READY_SPLITS = "on the ready splits of benchmark_filename"

# Whether a cause holds, the settings that it leaves idle, and the reason in words.
_Cause = tuple[object, tuple[str, ...], str]


def known_settings(config: Config) -> set[str]:
    known = {*config.internal_config_dict, *_WITHOUT_DEFAULT, *_OF_WORKERS}
    return known | _read_by_model(config.model_class)


def _read_by_model(model: type[AbstractRecommender]) -> set[str]:
    if issubclass(model, Hooks):
        return set(model.settings_class.model_fields)
    # RecBole's models and trainers read some settings that have no default.
    special_trainers = set(stock_trainer(model).__mro__) - set(Trainer.__mro__)
    return set().union(*map(_read_by_class, [*model.__mro__, *special_trainers]))


@cache
def _read_by_class(reader: type) -> set[str]:
    source = ""
    if not reader.__module__.startswith("torch"):
        with suppress(OSError, TypeError):
            source = inspect.getsource(reader)
    return set(re.findall(r"""config\[["'](\w+)["']\]""", source))


def idle_settings(config: Config, is_command: bool) -> dict[str, str]:
    """Checks every typed setting. Returns those that would do nothing, each with the reason."""
    settings = config.final_config_dict
    model = config.model_class
    data = DataSettings.read(settings)
    causes = [
        (is_command, _OF_WORKERS, "here: give it to run_recbole, fit or update as an option"),
        (True, _OF_CACHES, "here: RecBole's caches are pickles, which are never opened"),
        (True, ("MODEL_TYPE", "fit_defaults"), "here: a model's class declares it"),
        (True, ("device",), "here: use_gpu and gpu_id choose it"),
        (not settings["log_wandb"], ("wandb_project",), "without log_wandb"),
        (
            "tailpercentage" not in str(settings["metrics"]).lower(),
            ("tail_ratio",),
            "without the metric TailPercentage",
        ),
        *_of_the_model(model),
        *_of_training(model, TrainingSettings.read(settings)),
    ]
    if protocol := ProtocolSettings.in_force(settings):
        causes += _of_the_protocol(ModelTraits.of(model), protocol, data)
    idle = {name: reason for holds, names, reason in causes if holds for name in names}
    if issubclass(model, Hooks):
        idle |= model.settings_class.read(settings).without_effect()
    return idle


def check_own_settings(config: Config, given: Mapping[str, object]) -> None:
    """Refuse idle settings that were `given` to this one job.

    A config file or a comparison may hold these same ones, for its other models and data sets.
    """
    defaults = config.internal_config_dict
    if config.model_class.type == ModelType.TRADITIONAL:
        # One pass is what it makes, so `epochs=1` holds.
        chosen = {name: config[name] for name in given if (name, config[name]) != ("epochs", 1)}
        check_effect(chosen, defaults, dict.fromkeys(_OF_EPOCHS, "on a model fitted in one pass"))
    if "eval_args" in given and config["benchmark_filename"] and "signed" in config:
        idle = dict.fromkeys(("split", "order", "group_by"), f"in eval_args, {_ON_READY_SPLITS}")
        check_effect(config.external_config_dict["eval_args"], defaults["eval_args"], idle)


def _of_the_model(model: type[AbstractRecommender]) -> list[_Cause]:
    kind = model.type
    has_graph = kind == ModelType.KNOWLEDGE or shipped_parent(model) in _SEQUENTIAL_WITH_A_GRAPH
    return [
        (kind != ModelType.SEQUENTIAL, _OF_SEQUENCES, "on a model that is not sequential"),
        (not has_graph, _OF_KNOWLEDGE_GRAPHS, "on a model with no knowledge graph"),
        ("require_pow" not in _read_by_model(model), ("require_pow",), "on this model's penalty"),
    ]


def _of_training(model: type[AbstractRecommender], training: TrainingSettings) -> list[_Cause]:
    is_ours = issubclass(model, Hooks)
    has_our_trainer = is_ours or stock_trainer(model) in (Trainer, TraditionalTrainer)
    has_our_batches = (
        ModelTraits.of(model).draws_batches_on_device and not training.samples_dynamically
    )
    is_pointwise = getattr(model, "input_type", None) == InputType.POINTWISE
    return [
        (is_ours, ("enable_amp",), "on this model, which chooses its own precision"),
        (has_our_trainer, ("enable_scaler",), "in bfloat16, which needs no scaling"),
        (
            not has_our_trainer,
            ("stopping_noise", "stopping_from", "valid_users", "log_tensorboard"),
            "on a model with a trainer of its own",
        ),
        (has_our_batches, ("worker",), "on batches that are drawn on the device"),
        (has_our_batches and is_pointwise, ("train_neg_sample_args",), "on this model's batches"),
        (training.train_batch_size is None, ("shuffle",), "where one step covers all the rows"),
        (not training.learner.lower().startswith("adam"), ("adam_beta1",), "without Adam"),
        (model.type == ModelType.TRADITIONAL, _OF_GRADIENTS, "on a model with no gradient"),
    ]


def _of_the_protocol(
    traits: ModelTraits, protocol: ProtocolSettings, data: DataSettings
) -> list[_Cause]:
    filters = ("val_interval", "user_inter_num_interval", "item_inter_num_interval")
    is_split = protocol.benchmark_filename
    return [
        (True, ("unused_col",), "here: name the columns to keep in load_col"),
        ("inter" in (data.unload_col or {}), ("unload_col",), "on inter: use load_col for that"),
        (not protocol.folds, ("fold",), "without folds"),
        (is_split, (*filters, "rm_dup_inter"), _ON_READY_SPLITS),
        (is_split and "mode" not in data.eval_args, ("eval_args",), _ON_READY_SPLITS),
        (not protocol.signed, ("test_threshold",), "where every held-out rating is a hit"),
        (not (protocol.signed or traits.sign_aware), _OF_SIGNS, "where every rating is a like"),
        (traits.predicts_ratings, _OF_RANKING, "on a model that predicts ratings"),
    ]

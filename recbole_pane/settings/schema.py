"""Typed settings. The defaults live in properties/, not here."""

import re
from typing import Annotated, Any, Literal, Protocol, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from recbole_pane.errors import PaneError

DropRate = Annotated[float, Field(ge=0, lt=1)]
Layers = Annotated[int, Field(ge=0, le=64)]
Width = Annotated[int, Field(ge=1, le=8192)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
# Below this, exp(cosine / temperature) summed over a catalogue overflows float32.
Temperature = Annotated[float, Field(ge=0.02)]

_BOUND = r"\s*[-+]?(inf|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)\s*"
_INTERVAL = re.compile(rf"\s*[\[(]{_BOUND},{_BOUND}[\])]\s*", re.IGNORECASE)


class Lookup(Protocol):
    """RecBole's config, or a dictionary."""

    def __contains__(self, name: str, /) -> bool: ...

    def __getitem__(self, name: str, /) -> object: ...


class Settings(BaseModel):
    """A model's settings, as checked fields. A field's default is the setting's default."""

    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def read(cls, config: Lookup) -> Self:
        """The class's fields, checked.

        Args:
            config: RecBole's config, or a dictionary.
        """
        values = {
            name: config[name] if name in config else None  # noqa: SIM401
            for name, field in cls.model_fields.items()
            if name in config or field.is_required()
        }
        try:
            return cls(**values)
        except ValidationError as error:
            faults = error.errors()
            if not faults[0]["loc"]:
                raise faults[0]["ctx"]["error"] from None
            name = str(faults[0]["loc"][0])
            reasons = [fault["msg"] for fault in faults if fault["loc"][0] == name]
            wanted = ", or ".join(reason.removeprefix("Input should be ") for reason in reasons)
            raise PaneError(f"{name} is {values[name]!r:.200}, but must be {wanted}.") from None

    def without_effect(self) -> dict[str, str]:
        """The settings that do nothing beside these values, each with the reason."""
        return {}


class TrainingSettings(Settings):
    """RecBole's own settings, which it leaves unchecked."""

    seed: Seed
    reproducibility: bool
    epochs: NonNegativeInt
    learner: Annotated[str, Field(pattern="(?i)^(adamw?|sgd|adagrad|rmsprop)$")]
    learning_rate: PositiveFloat
    adam_beta1: DropRate = 0.9
    weight_decay: NonNegativeFloat
    train_batch_size: PositiveInt | None
    eval_step: NonNegativeInt
    stopping_step: NonNegativeInt
    stopping_noise: NonNegativeFloat = 0.0
    stopping_from: NonNegativeInt = 0
    refit: bool | Literal["warm"] = False
    shuffle: bool
    use_gpu: bool
    enable_amp: bool
    clip_grad_norm: dict[str, Any] | None
    load_col: dict[str, Any] | None
    rm_dup_inter: Literal["first", "last"] | None
    checkpoint_dir: str
    show_progress: bool
    log_tensorboard: bool = True
    loss_decimal_place: NonNegativeInt
    train_neg_sample_args: dict[str, Any] | None

    @property
    def samples_dynamically(self) -> bool:
        return bool((self.train_neg_sample_args or {}).get("dynamic"))


class DataSettings(Settings):
    """RecBole's settings of the data and the device, on which it would crash or which it drops."""

    gpu_id: int | str | list[int] | list[str] | None
    encoding: str | None
    field_separator: str
    USER_ID_FIELD: str
    ITEM_ID_FIELD: str
    RATING_FIELD: str | None
    TIME_FIELD: str | None
    unload_col: dict[str, object] | None
    val_interval: dict[str, Any] | None
    user_inter_num_interval: str | list[float] | None
    item_inter_num_interval: str | list[float] | None
    eval_args: dict[Literal["split", "order", "group_by", "mode"], Any]

    def model_post_init(self, _: object) -> None:
        for name in ("user_inter_num_interval", "item_inter_num_interval"):
            value = getattr(self, name)
            if value is not None and not all(map(_INTERVAL.fullmatch, str(value).split(";"))):
                raise PaneError(f"{name} is {value!r:.200}, but must be an interval, as [5,inf).")


class EvaluationSettings(Settings):
    metrics: list[str]
    topk: list[PositiveInt]
    valid_metric: str
    valid_metric_bigger: bool
    metric_decimal_place: NonNegativeInt
    eval_batch_size: PositiveInt | None
    valid_users: PositiveInt | Literal["auto", "all"] = "all"

    @property
    def metric_names(self) -> list[str]:
        return [metric.lower() for metric in self.metrics]


class ProtocolSettings(Settings):
    signed: bool
    like_threshold: float | None
    dislike_threshold: float | None
    test_threshold: float | None
    seen_rating: float | None
    mask_valid: bool
    repeatable: bool
    refit: bool | Literal["warm"]
    tuned: bool
    tuned_settings: dict[str, dict[str, Any]] | None
    seed: Seed
    split_seed: Seed | None
    folds: Annotated[int, Field(ge=2)] | None
    fold: PositiveInt
    benchmark_filename: list[str] | None

    @classmethod
    def in_force(cls, config: Lookup) -> Self | None:
        """None for a config that is RecBole's alone, such as a sequential model's."""
        return cls.read(config) if "signed" in config else None

    @property
    def seed_of_split(self) -> int:
        return self.seed if self.split_seed is None else self.split_seed

    @property
    def test_masks_valid(self) -> bool:
        return self.mask_valid or bool(self.refit)


class EmbeddingSettings(Settings):
    """The settings of an `EmbeddingModel`."""

    embedding_size: Width = 64


class GraphSettings(EmbeddingSettings):
    n_layers: Layers
    reg_weight: NonNegativeFloat

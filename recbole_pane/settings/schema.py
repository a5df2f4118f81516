"""Typed settings. The defaults live in properties/, not here."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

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


class Settings(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def read(cls, config: Mapping[str, Any]) -> Self:
        """The class's fields, taken from a RecBole config or a dictionary and checked."""
        values = {name: config[name] if name in config else None for name in cls.model_fields}  # noqa: SIM401
        try:
            return cls(**values)
        except ValidationError as error:
            if not error.errors()[0]["loc"]:
                raise error.errors()[0]["ctx"]["error"] from None
            name = error.errors()[0]["loc"][0]
            reasons = [each["msg"] for each in error.errors() if each["loc"][0] == name]
            wanted = ", or ".join(reason.removeprefix("Input should be ") for reason in reasons)
            raise PaneError(f"{name} is {values[str(name)]!r}, but must be {wanted}.") from None


class TrainingSettings(Settings):
    """RecBole's own settings, which it leaves unchecked."""

    seed: Seed
    epochs: NonNegativeInt
    learner: Annotated[str, Field(pattern="(?i)^(adamw?|sgd|adagrad|rmsprop)$")]
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    train_batch_size: PositiveInt | None
    eval_batch_size: PositiveInt | None
    eval_step: NonNegativeInt
    stopping_step: NonNegativeInt
    use_gpu: bool
    clip_grad_norm: dict[str, Any] | None
    load_col: dict[str, Any] | None
    rm_dup_inter: Literal["first", "last"] | None


class ProtocolSettings(Settings):
    signed: bool
    like_threshold: float | None
    dislike_threshold: float | None
    mask_valid: bool
    refit: bool
    tuned: bool
    split_seed: Seed | None
    folds: Annotated[int, Field(ge=2)] | None
    fold: PositiveInt
    valid_users: PositiveInt | Literal["auto", "all"]


class EmbeddingSettings(Settings):
    embedding_size: Width


class GraphSettings(EmbeddingSettings):
    n_layers: Layers
    reg_weight: NonNegativeFloat

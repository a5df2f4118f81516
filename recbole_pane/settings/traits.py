"""What a model's class asks of the data and the loaders."""

from dataclasses import dataclass, fields
from typing import Self


@dataclass(frozen=True)
class ModelTraits:
    """Each is the class attribute of that name. One of RecBole's models declares none."""

    sign_aware: bool = False
    uses_seen: bool = False
    uses_catalogue: bool = False
    predicts_ratings: bool = False
    trains_on_whole_passes: bool = False
    draws_batches_on_device: bool = False

    @classmethod
    def of(cls, model_class: type) -> Self:
        return cls(*(getattr(model_class, field.name, False) for field in fields(cls)))

"""PANE-GNN's settings; properties/PANEGNN.yaml says what each one does."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from recbole_pane.errors import PaneError
from recbole_pane.models.siren import SiReNSettings
from recbole_pane.settings.schema import DropRate, Layers, Temperature, Width


class PANEGNNSettings(SiReNSettings):
    recipe: Literal["calibrated", "paper"]
    variant: Literal["full", "A", "B", "C", "D"]
    interest_loss: Literal["softmax", "bpr"]
    disinterest_loss: Literal["logistic", "bpr"]

    disinterest_size: Width
    disinterest_layers: Layers
    dense_table: bool
    dense_rate: PositiveFloat
    adam_beta1: DropRate
    initialisation: Literal["spectral", "xavier"]

    temperature: Temperature
    dislike_weight: NonNegativeFloat
    activity_power: Annotated[float, Field(ge=0, le=1)]
    saturation: NonNegativeFloat
    softmax: Literal["auto", "exact", "sampled"]
    softmax_samples: PositiveInt
    disinterest_reg: NonNegativeFloat

    contrastive_weight: NonNegativeFloat
    contrastive_temperature: Temperature
    contrastive_nodes: PositiveInt
    distortion: DropRate

    gamma: NonNegativeFloat | Literal["auto"]
    delta: float | Literal["auto"]

    def model_post_init(self, _: object) -> None:
        if self.is_calibrated and self.delta != "auto" and not 0 < self.delta <= 1:
            raise PaneError(f"delta is {self.delta}, but must be a probability above 0, or auto.")

    @property
    def is_calibrated(self) -> bool:
        return self.disinterest_loss == "logistic"

    @property
    def has_interest(self) -> bool:
        return self.variant != "A"

    @property
    def has_disinterest(self) -> bool:
        return self.variant != "B"

    @property
    def has_contrast(self) -> bool:
        return self.variant in ("D", "full") and self.contrastive_weight > 0

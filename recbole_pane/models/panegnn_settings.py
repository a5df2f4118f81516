"""PANE-GNN's settings; properties/PANEGNN.yaml says what each one does."""

from dataclasses import fields, replace
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from recbole_pane.errors import PaneError, suggestion
from recbole_pane.models.siren import SiReNSettings
from recbole_pane.ranking.fitting.caution import USUAL_GAMMA, USUAL_NEIGHBOUR_WEIGHT
from recbole_pane.ranking.fitting.choice import Choices
from recbole_pane.ranking.item_tables import ItemTables, TermSettings
from recbole_pane.ranking.items import Losses
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.terms import TERMS, terms_of
from recbole_pane.settings.schema import DropRate, Layers, Temperature, Width

Weight = NonNegativeFloat | Literal["auto"]

_TEMPERATURE = 0.16
_TEMPERATURE_OF_A_LOG = 0.13
# With no item biases from dislikes to carry it, the cosine loses some popularity.
_POPULARITY_OF_A_LOG = 0.15
_OF_THE_FILTER = ("gamma", "delta", "neighbour_weight")
_OF_INTEREST_RANKING = (
    *("fit_weights", "term_weights", "popularity_weight", "trend_weight"),
    *("prior_strength", "personal_limit", "trend_half_life", "account_quantile"),
)
_OF_THE_SOFTMAX = (
    *("temperature", "dislike_weight", "seen_weight", "activity_power"),
    *("saturation", "softmax", "softmax_samples"),
)
_OF_INTEREST = (
    "embedding_size",
    "n_layers",
    "dropout_prob",
    "dense_table",
    "dense_size",
    "dense_rate",
)
_OF_DISINTEREST = ("disinterest_size", "disinterest_layers", "disinterest_loss", "disinterest_reg")
_OF_CONTRAST = ("contrastive_temperature", "contrastive_nodes", "distortion")
_OF_BPR = ("n_negatives", "feedback_factor", "reg_weight")


class PANEGNNSettings(SiReNSettings):
    """PANE-GNN's settings. A subclass adds your own, as fields with defaults."""

    recipe: Literal["calibrated", "paper"]
    variant: Literal["full", "A", "B", "C", "D"]
    interest_loss: Literal["softmax", "bpr"]
    disinterest_loss: Literal["ordinal", "logistic", "bpr"]
    train_batch_size: PositiveInt | None
    seed: int

    disinterest_size: Width
    disinterest_layers: Layers
    dense_table: bool
    dense_size: Width | None
    dense_rate: PositiveFloat
    initialisation: Literal["spectral", "xavier"]

    temperature: Temperature | Literal["auto"]
    dislike_weight: NonNegativeFloat
    seen_weight: NonNegativeFloat
    activity_power: Annotated[float, Field(ge=0, le=1)]
    saturation: NonNegativeFloat
    softmax: Literal["auto", "exact", "sampled"]
    softmax_samples: PositiveInt
    disinterest_reg: NonNegativeFloat

    contrastive_weight: NonNegativeFloat
    contrastive_temperature: Temperature
    contrastive_nodes: PositiveInt
    distortion: DropRate

    gamma: Weight
    delta: float | Literal["auto"]
    neighbour_weight: Weight
    fit_weights: bool
    term_weights: dict[str, float] | None
    popularity_weight: float | Literal["auto"]
    trend_weight: Weight
    prior_strength: NonNegativeFloat
    personal_limit: Annotated[float, Field(ge=0, le=1)]
    trend_half_life: PositiveFloat
    account_quantile: Annotated[float, Field(ge=0.5, le=1)]

    def model_post_init(self, _: object) -> None:
        if self.is_calibrated and self.delta != "auto" and not 0 < self.delta <= 1:
            raise PaneError(f"delta is {self.delta}, but must be a probability above 0, or auto.")
        for name in (self.term_weights or {}).keys() - TERMS.keys():
            raise PaneError(
                f"term_weights names {name!r}.{suggestion(name, TERMS)} The terms are "
                f"{', '.join(TERMS)}."
            )

    @property
    def is_calibrated(self) -> bool:
        return self.disinterest_loss != "bpr"

    @property
    def has_interest(self) -> bool:
        return self.variant != "A"

    @property
    def has_disinterest(self) -> bool:
        return self.variant != "B"

    @property
    def has_contrast(self) -> bool:
        return self.variant in ("D", "full") and self.contrastive_weight > 0

    @property
    def uses_bpr(self) -> bool:
        for_interest = self.has_interest and self.interest_loss == "bpr"
        return for_interest or (self.has_disinterest and self.disinterest_loss == "bpr")

    def without_effect(self) -> dict[str, str]:
        in_variant = f"in variant {self.variant}"
        causes: list[tuple[bool, tuple[str, ...], str]] = [
            (not self.uses_bpr, _OF_BPR, "without a bpr loss, which the paper recipe has"),
            (self.interest_loss == "bpr", _OF_THE_SOFTMAX, "under interest_loss bpr"),
            (
                not self.is_calibrated,
                ("disinterest_reg", "neighbour_weight"),
                "under disinterest_loss bpr",
            ),
            (self.softmax == "exact", ("softmax_samples",), "on the exact softmax"),
            (self.contrastive_weight == 0, _OF_CONTRAST, "where contrastive_weight is 0"),
            (self.variant != "full", _OF_THE_FILTER, in_variant),
            (self.variant in "ABC", (*_OF_CONTRAST, "contrastive_weight"), in_variant),
            (self.variant == "B", (*_OF_DISINTEREST, "dislike_weight"), in_variant),
            (
                self.variant == "A",
                (*_OF_INTEREST, *_OF_THE_SOFTMAX, *_OF_INTEREST_RANKING),
                in_variant,
            ),
        ]
        if self.train_batch_size is not None:
            sampling = ("softmax",) if self.softmax == "sampled" else ()
            whole = (*sampling, "softmax_samples", "contrastive_nodes")
            causes.append((True, whole, "with a train_batch_size"))
        idle = {name: reason for holds, names, reason in causes if holds for name in names}
        return super().without_effect() | idle

    def fixed_weights(self) -> dict[str, float]:
        """Of the terms that are not left to validation."""
        is_plain = not (self.fit_weights and self.has_interest)
        weights = {name: term.plain_weight for name, term in TERMS.items() if is_plain}
        if self.popularity_weight != "auto":
            weights["popularity"] = self.popularity_weight
        if self.trend_weight != "auto":
            weights |= {"short_trend": 0.0, "trend": self.trend_weight, "long_trend": 0.0}
        return weights | (self.term_weights or {})

    def open_choices(self) -> tuple[str, ...]:
        """The terms and the fields of the rule that validation is to choose."""
        idle = self.without_effect()
        of_filter = [n for n in _OF_THE_FILTER if getattr(self, n) == "auto" and n not in idle]
        return *of_filter, *(name for name in TERMS if name not in self.fixed_weights())

    def starting_rule(self, tables: ItemTables, has_dislikes: bool) -> Rule:
        """For the terms that apply to `tables`. It holds while the model trains."""
        idle = self.without_effect()
        usual = {"gamma": USUAL_GAMMA, "delta": None, "neighbour_weight": USUAL_NEIGHBOUR_WEIGHT}
        given = {name: getattr(self, name) for name in _OF_THE_FILTER if name not in idle}
        values: dict[str, Any] = {n: usual[n] if v == "auto" else v for n, v in given.items()}
        if self.variant == "A":
            # It has no interest score, and ranks by the lack of disinterest alone.
            return Rule(calibrated=self.is_calibrated, gamma=1.0)
        terms = terms_of(tables)
        weights = {n: weight for n, weight in self.fixed_weights().items() if weight and n in terms}
        rule = Rule(weights, calibrated=self.is_calibrated, **values)
        rule = Choices(rule, self.open_choices(), terms).start_of_all()
        if "popularity" in self.open_choices() and not has_dislikes:
            return replace(rule, weights={**rule.weights, "popularity": _POPULARITY_OF_A_LOG})
        return rule

    def term_settings(self) -> TermSettings:
        return TermSettings(**{f.name: getattr(self, f.name) for f in fields(TermSettings)})

    def temperature_for(self, has_dislikes: bool) -> float:
        if self.temperature != "auto":
            return self.temperature
        return _TEMPERATURE if has_dislikes else _TEMPERATURE_OF_A_LOG

    def losses(self) -> Losses:
        values = {field.name: getattr(self, field.name) for field in fields(Losses)}
        if not self.has_disinterest:
            values["dislike_weight"] = 0.0
        return Losses(**values)

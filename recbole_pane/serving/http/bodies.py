"""The JSON of requests and replies. A table is always a list of rows, so none can be a path."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, create_model

from recbole_pane.data.reading.options import FILE_OPTIONS, OPTIONS
from recbole_pane.serving.options import (
    Form,
    HistoryOptions,
    PredictOptions,
    RecommendOptions,
    SimilarOptions,
    options_of,
)

MOST_BYTES = 2**20
MOST_USERS = 1000
MOST_ROWS = 100_000
_MOST_CHARACTERS = 1000
_MOST_CONDITIONS = 100

Id: TypeAlias = str | int | float
Cell: TypeAlias = Id | bool | None
Rows: TypeAlias = list[dict[str, Cell]]
Ids: TypeAlias = Id | Annotated[list[Id], Field(max_length=MOST_USERS)]
OwnLists: TypeAlias = dict[str, list[Id]]
Pairs: TypeAlias = Annotated[
    list[Annotated[list[Id], Field(min_length=2, max_length=2)]], Field(min_length=1)
]
Length: TypeAlias = Annotated[int, Field(ge=1, le=MOST_ROWS)]

_TYPES: dict[Form, Any] = {
    Form.SWITCH: bool,
    Form.NUMBER: float,
    Form.RATINGS: Rows,
    Form.PAIRS: OwnLists | Rows | Pairs,
    Form.ITEMS: Id | list[Id] | OwnLists,
    Form.TITLES: dict[str, str],
    Form.COUNT: int,
    Form.CONDITIONS: str | Annotated[list[str], Field(max_length=_MOST_CONDITIONS)],
    Form.QUOTAS: dict[str, int],
}


class Body(BaseModel):
    # Measuring a text also refuses one that is not Unicode, such as a lone surrogate.
    model_config = ConfigDict(
        extra="forbid", strict=True, allow_inf_nan=False, str_max_length=_MOST_CHARACTERS
    )

    def given(self, *others: str) -> dict[str, object]:
        """The keywords that were sent, but for these `others`."""
        return {name: getattr(self, name) for name in self.model_fields_set.difference(others)}


def _body_of(*declarations: type) -> type[Body]:
    fields: dict[str, Any] = {}
    for name, option in options_of(*declarations).items():
        kind = Literal[option.choices] if option.choices else _TYPES[option.form]
        fields[name] = (kind | None, Field(None, description=option.help))
    return create_model("Options", __base__=Body, **fields)


_READING: dict[str, Any] = {
    name: (kind, Field(None, description=help_text))
    for name, (kind, help_text) in OPTIONS.items()
    if name not in (*FILE_OPTIONS, "title")
}
Reading = create_model("Reading", __base__=Body, **_READING)


class RecommendBody(_body_of(RecommendOptions), Reading):  # type: ignore[misc, valid-type]
    """Needs users, a history, candidates, or an allow list of each user's own."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"users": ["196"], "k": 5}]})

    users: Ids | None = None
    k: Length = 10


class PredictBody(_body_of(HistoryOptions, PredictOptions), Reading):  # type: ignore[misc, valid-type]
    model_config = ConfigDict(json_schema_extra={"examples": [{"pairs": [["196", "50"]]}]})

    pairs: Rows | Pairs


class SimilarBody(_body_of(SimilarOptions)):  # type: ignore[misc, valid-type]
    model_config = ConfigDict(json_schema_extra={"examples": [{"to": ["50"], "k": 5}]})

    to: Ids
    k: Length = 10


class Answer(BaseModel):
    """The rows of the table that Python gives, and what the request passed over."""

    rows: list[dict[str, str | int | float | bool | None]]
    warnings: list[str]


class Refusal(BaseModel):
    detail: str


class Health(BaseModel):
    """`warnings` says why a newer model file was not taken up."""

    status: Literal["ok"]
    model: str
    created: str | None
    users: int
    items: int
    warnings: list[str]

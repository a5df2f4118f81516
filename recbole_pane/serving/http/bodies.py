"""The JSON of requests and replies. A table is always a list of rows, so none can be a path."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

MOST_BYTES = 2**20
MOST_USERS = 1000
MOST_ROWS = 100_000

Id: TypeAlias = Annotated[str, Field(max_length=1000)] | int | float
Cell: TypeAlias = Id | bool | None
Rows: TypeAlias = Annotated[list[dict[str, Cell]], Field(min_length=1)]
Ids: TypeAlias = Id | Annotated[list[Id], Field(max_length=MOST_USERS)]
OwnLists: TypeAlias = dict[str, list[Id]]
Pairs: TypeAlias = Annotated[
    list[Annotated[list[Id], Field(min_length=2, max_length=2)]], Field(min_length=1)
]
Length: TypeAlias = Annotated[int, Field(ge=1, le=MOST_ROWS)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Reading(Body):
    """The reader's options that mean something for rows of JSON."""

    user: str | None = None
    item: str | None = None
    rating: str | None = None
    time: str | None = None
    event: str | None = None
    count: str | None = None
    events: dict[str, str] | str | None = None
    preset: str | None = None
    date_format: str | None = None
    unrated: float | Literal["none"] | None = None
    like_threshold: float | None = None
    dislike_threshold: float | None = None
    skip_bad_rows: bool | None = None

    @property
    def layout(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.model_fields_set & _READING}


_READING = frozenset(Reading.model_fields)


class Scoring(Reading):
    history: Rows | None = Field(None, description="Ratings or events, a row each")
    gamma: float | None = Field(None, description="How much a likely dislike lowers a score")
    delta: float | None = Field(None, description="Filter from this dislike probability up")
    unknown: Literal["error", "popular"] = Field("error", description="For an unknown user")


class RecommendBody(Scoring):
    """Needs users, a history or candidates."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"users": ["196"], "k": 5}]})

    users: Ids | None = None
    k: Length = 10
    candidates: OwnLists | Rows | Pairs | None = Field(None, description="Each user's own items")
    allow: Id | list[Id] | OwnLists | None = Field(None, description="The only items to list")
    deny: Id | list[Id] | OwnLists | None = Field(None, description="Items never to list")
    include_rated: bool = False
    strict: bool = Field(False, description="Whether filtered items are left out")
    titles: dict[str, str] | None = None


class PredictBody(Scoring):
    model_config = ConfigDict(json_schema_extra={"examples": [{"pairs": [["196", "50"]]}]})

    pairs: Rows | Pairs


class SimilarBody(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"to": ["50"], "k": 5}]})

    to: Ids
    k: Length = 10
    titles: dict[str, str] | None = None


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

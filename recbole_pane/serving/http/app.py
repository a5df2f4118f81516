"""The routes. They skip the DataFrame, which would cost more than one user's ranking."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, HTTPException, Response
from fastapi import Request as HttpRequest
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from pydantic_core import to_json
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recbole_pane.data.ids import as_ids
from recbole_pane.errors import PaneError
from recbole_pane.serving.checks import checked_options
from recbole_pane.serving.columns import Columns, as_rows
from recbole_pane.serving.http import bodies
from recbole_pane.serving.http.batching import Batcher
from recbole_pane.serving.http.bodies import MOST_BYTES, MOST_ROWS, MOST_USERS
from recbole_pane.serving.http.live_model import LiveModel
from recbole_pane.serving.notices import collected_warnings
from recbole_pane.serving.options import (
    HistoryOptions,
    PredictOptions,
    RecommendOptions,
    SimilarOptions,
)
from recbole_pane.serving.pairs import score_pairs
from recbole_pane.serving.request import Request
from recbole_pane.serving.served_model import ServedModel
from recbole_pane.serving.similar import similar_items
from recbole_pane.serving.users import TooLargeError
from recbole_pane.version import VERSION

# Up to here a request is answered at once: handing it to a thread would cost more than it does.
_MOST_INLINE_SCORES = 2**18
_MOST_INLINE_ROWS = 1000
_MOST_FAULTS = 5
_LONGEST_KEY = 60
_SECONDS_OF_SILENCE = 30
_REPLIES: dict[int | str, dict[str, Any]] = {
    200: {"model": bodies.Answer},
    400: {"model": bodies.Refusal, "description": "The request cannot be answered"},
    408: {"model": bodies.Refusal, "description": "The body stopped arriving"},
    413: {"model": bodies.Refusal, "description": "The request or its answer is too large"},
    422: {"model": bodies.Refusal, "description": "The body does not fit the schema"},
}


def create_app(live: LiveModel) -> FastAPI:
    """An application that answers from `live`, and keeps it up to date while it runs."""

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        follower = asyncio.create_task(live.follow())
        yield
        follower.cancel()

    app = FastAPI(title="recbole-pane", version=VERSION, lifespan=lifespan, redoc_url=None)
    batcher = Batcher()
    app.add_middleware(_BodyLimit)
    app.exception_handler(PaneError)(_refuse_request)
    app.exception_handler(RequestValidationError)(_refuse_body)

    @app.post("/recommend", responses=_REPLIES)
    async def recommend(body: bodies.RecommendBody) -> Response:
        """Each user's best unrated items."""
        model = live.current
        user = _plain_user(model, body)
        if user is not None:
            return _json(200, {"rows": await batcher.rows(model, user, body.k), "warnings": []})
        options = checked_options(body.given("users", "k"), RecommendOptions)

        def answer() -> Iterable[Columns]:
            request = Request(model, body.users, body.k, options, most_users=MOST_USERS)
            _check_size(len(request.users), request.k)
            return request.blocks()

        # Each row of a history may be another user's.
        n_users = _count(body.users) + _count(body.history)
        is_small = n_users > 0 and _is_small(n_users, body.k, len(model.item_ids))
        return await _reply(answer, is_small and "candidates" not in options)

    @app.post("/similar", responses=_REPLIES)
    async def similar(body: bodies.SimilarBody) -> Response:
        """The items that are most like each of some others."""
        model = live.current
        _check_size(_count(body.to), min(body.k, len(model.item_ids)))
        options = checked_options(body.given("to", "k"), SimilarOptions)
        return await _reply(
            lambda: [similar_items(model, body.to, body.k, options)],
            _is_small(_count(body.to), body.k, len(model.item_ids)),
        )

    @app.post("/predict", responses=_REPLIES)
    async def predict(body: bodies.PredictBody) -> Response:
        """The score and the dislike probability of each pair of a user and an item."""
        model = live.current
        _check_size(1, len(body.pairs))
        options = checked_options(body.given("pairs"), HistoryOptions, PredictOptions)
        return await _reply(lambda: [score_pairs(model, body.pairs, options, MOST_USERS)], False)

    @app.get("/health")
    async def health() -> bodies.Health:
        """Which model is answering."""
        model = live.current
        outdated = "The model file cannot be served, so an older one answers. See the log."
        return bodies.Health(
            status="ok",
            model=model.name,
            created=model.contents.get("created"),
            users=len(model.user_ids) - 1,
            items=len(model.item_ids) - 1,
            warnings=[outdated] if live.is_outdated else [],
        )

    return app


def _plain_user(model: ServedModel, body: bodies.RecommendBody) -> str | None:
    """The one known user of a small request, if it has no options."""
    is_plain = body.model_fields_set <= {"users", "k"} and _count(body.users) == 1
    if not (is_plain and _is_small(1, body.k, len(model.item_ids))):
        return None
    numbers, texts = model.user_ids.as_known(as_ids(body.users))
    return texts[0] if model.has_taste[numbers[0]] else None


def _count(ids: object) -> int:
    return len(ids) if isinstance(ids, list) else int(ids is not None)


def _is_small(n_lists: int, k: int, n_items: int) -> bool:
    return n_lists * n_items <= _MOST_INLINE_SCORES and n_lists * k <= _MOST_INLINE_ROWS


def _check_size(n_lists: int, k: int) -> None:
    if n_lists > MOST_USERS or n_lists * k > MOST_ROWS:
        limit = f"{MOST_USERS:,} lists and {MOST_ROWS:,} rows"
        raise TooLargeError(f"An answer holds at most {limit}. Send several requests.")


async def _reply(answer: Callable[[], Iterable[Columns]], is_small: bool) -> Response:
    return _answered(answer) if is_small else await run_in_threadpool(_answered, answer)


def _answered(answer: Callable[[], Iterable[Columns]]) -> Response:
    with collected_warnings() as warnings:
        rows = [row for columns in answer() for row in as_rows(columns)]
    return _json(200, {"rows": rows, "warnings": warnings})


def _json(status: int, content: object) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, media_type="application/json")


async def _refuse_request(_request: HttpRequest, error: PaneError) -> Response:
    return _refusal(413 if isinstance(error, TooLargeError) else 400, str(error))


async def _refuse_body(_request: HttpRequest, error: RequestValidationError) -> Response:
    """Says where each fault is, and does not echo the input, which may not be valid JSON."""
    faults = [
        f"{'.'.join(str(part)[:_LONGEST_KEY] for part in fault['loc'])}: {fault['msg']}"
        for fault in error.errors()[:_MOST_FAULTS]
    ]
    return _refusal(422, "; ".join(faults))


def _refusal(status: int, cause: str) -> Response:
    return _json(status, {"detail": cause.encode(errors="backslashreplace").decode()})


class _BodyLimit:
    """Stops reading a body once it is too long, whatever its header claimed, or has stalled."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        n_bytes = 0

        async def receive_within_limit() -> Message:
            nonlocal n_bytes
            try:
                async with asyncio.timeout(_SECONDS_OF_SILENCE):
                    message = await receive()
            except (TimeoutError, asyncio.CancelledError):  # the latter as the server stops
                raise HTTPException(408, "The body stopped arriving.") from None
            n_bytes += len(message.get("body", b""))
            if n_bytes > MOST_BYTES:
                raise HTTPException(413, f"A body holds at most {MOST_BYTES:,} bytes.")
            return message

        await self._app(scope, receive_within_limit, send)

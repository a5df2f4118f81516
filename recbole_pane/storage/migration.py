"""From each earlier format of model file to the next."""

from typing import Any

import torch

from recbole_pane.data.events import order_of
from recbole_pane.data.interactions import Interactions

_PLAIN_RULE = {
    "prior_strength": 0.0,
    "popularity_weight": 0.0,
    "trend_weight": 0.0,
    "trend_half_life": 0.02,
    "personal_limit": 1.0,
}
# Format 1 knew only the filter's two weights, and stopped on any lack of gain.
_OF_FORMAT_1 = {"neighbour_weight": 0.0, "stopping_noise": 0.0, "dense_size": None}
_LOSS_SETTINGS = (
    *("interest_loss", "disinterest_loss", "dislike_weight", "saturation", "disinterest_reg"),
    *("n_negatives", "feedback_factor", "reg_weight", "train_batch_size"),
)


def migrated(contents: dict[str, Any], version: int) -> dict[str, Any]:
    """The `contents` of a file of that `version`, as the present format has them."""
    for step in (_from_format_1, _from_format_2)[version - 1 :]:
        contents = step(contents)
    return contents


def _from_format_2(contents: dict[str, Any]) -> dict[str, Any]:
    """It held each pair once, and not the events. Each pair becomes one event."""
    _migrate_rules(contents)
    if "history" not in contents:
        return contents
    rows = Interactions(**contents.pop("history"))
    order = order_of(rows)
    places = torch.empty_like(order).scatter_(0, order, torch.arange(len(order)).to(order))
    contents["events"] = rows[order].columns()
    contents["standing"] = {"places": places.int(), "weights": rows.weights}
    contents.setdefault("id_types", {"user": "text", "item": "text"})
    return contents


def _migrate_rules(contents: dict[str, Any]) -> None:
    """Its rule, a·s + (1 − a + ρ)·π + β·trend, is the present one with these weights."""
    for snapshot in _snapshots(contents):
        ranker = (snapshot["other_parameter"] or {}).get("ranker")
        if not ranker:
            continue
        old = {name: ranker["rule"].pop(name, plain) for name, plain in _PLAIN_RULE.items()}
        if ranker["kind"] != "pane":
            continue
        has_newcomer = old["prior_strength"] > 0 or old["personal_limit"] < 1
        has_times = "times" in contents.get("history", {})
        weights = {"interest": 1.0, "newcomer": float(has_newcomer)}
        weights |= {
            "popularity": old["popularity_weight"],
            "trend": has_times * old["trend_weight"],
        }
        ranker["rule"]["weights"] = {name: weight for name, weight in weights.items() if weight}
        shapes = {name: value for name, value in old.items() if not name.endswith("_weight")}
        ranker["scorer"] |= {"term_settings": shapes | {"account_quantile": 1.0}, "tables": {}}
        if snapshot is contents and "recipe" in contents.get("config", {}):
            contents["config"] |= old | {"fit_weights": False}


def _snapshots(contents: dict[str, Any]) -> list[dict[str, Any]]:
    training = contents.get("training") or {}
    found = (contents, training.get("last"), training.get("best"))
    return [snapshot for snapshot in found if snapshot and "other_parameter" in snapshot]


def _from_format_1(contents: dict[str, Any]) -> dict[str, Any]:
    """In it, each kind of model saved its vectors in its own way."""
    config = contents.get("config", {})
    if "signed" not in config or "state_dict" not in contents:
        return contents
    if config["model"] == "PANEGNN":
        config |= _OF_FORMAT_1
    for snapshot in _snapshots(contents):
        ranker = _ranker(snapshot["other_parameter"] or {}, contents)
        if ranker:
            snapshot["other_parameter"] = {"ranker": {"rule": {}, **ranker}, "serves": True}
    return contents


def _ranker(saved: dict[str, Any], contents: dict[str, Any]) -> dict[str, Any] | None:
    config = contents["config"]
    if "filter" in saved:
        return {"kind": "pane", "scorer": _pane_scorer(saved, config), "rule": saved["filter"]}
    if "item_similarity" in saved and config["model"] in ("EASE", "SignedEASE"):
        dislike_weight = config["dislike_weight"] if config["model"] == "SignedEASE" else 0.0
        scorer = {"weights": saved["item_similarity"], "dislike_weight": dislike_weight}
        return {"kind": "dense item weights", "scorer": scorer}
    # Only our own trainer saved the ids, and only its models have a scorer.
    if "users" not in contents:
        return None
    if "final" in saved:
        users, items = saved["final"].split([len(contents["users"]), len(contents["items"])])
        return {"kind": "vectors", "scorer": {"users": users, "items": items}}
    if config["model"] == "Pop":
        counts = saved["item_cnt"][:, 0] / saved["max_cnt"]
        return {"kind": "popularity", "scorer": {"counts": counts}}
    if config["model"] == "ItemKNN":
        return {"kind": "sparse item weights", "scorer": {"weights": saved["w"]}}
    return None


def _pane_scorer(saved: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    losses = {name: config[name] for name in _LOSS_SETTINGS} | {"seen_weight": 0.0}
    sides = {side: saved[side] for side in ("users", "items")}
    if config["variant"] == "B":
        losses["dislike_weight"] = 0.0
        sides = {side: [interest, None] for side, (interest, _) in sides.items()}
    return sides | {"losses": losses, "levels": {}, "neighbours": None}

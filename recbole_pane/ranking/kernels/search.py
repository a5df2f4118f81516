"""Each user's top k under upper bounds of the scores. The tests hold it to the dense rule."""

import math
from typing import Any, NamedTuple

import numpy as np

from recbole_pane.ranking.kernels.integer_products import LARGEST_GROUP, empty_bounds, upper_bounds
from recbole_pane.ranking.kernels.jit import Arrays, compiled, launch
from recbole_pane.ranking.kernels.link_sums import sum_links

_HALVINGS = 8
_USERS_AT_ONCE = 64


class Products(NamedTuple):
    """The factors of the column terms' total, and of t."""

    users: np.ndarray
    items: np.ndarray
    user_dislikes: np.ndarray
    item_dislikes: np.ndarray


class Penalty(NamedTuple):
    """What turns t into a loss of score.

    Attributes:
        residuals: Of the users' ratings.
        neighbours: For a rated item, the items that it speaks for.
        slopes: How much each user's bounds fall for a unit of mean residual.
        spans: What each user's filtered items lose.
        numbers: γ, the cut, the neighbours' weight and their shrinkage.
    """

    residuals: Arrays
    neighbours: Arrays
    slopes: np.ndarray
    spans: np.ndarray
    numbers: np.ndarray


class Links(NamedTuple):
    """The link terms, one above the other. `weights` is terms × users."""

    sources: Arrays
    links: Arrays
    weights: np.ndarray
    is_logarithmic: np.ndarray


class _Scratch(NamedTuple):
    """For one user at a time. `sums` and `gains` are all 0 between users."""

    sums: np.ndarray
    touched: np.ndarray
    gains: np.ndarray
    gainers: np.ndarray
    maxima: np.ndarray


@compiled
def _dot(left: np.ndarray, row: int, right: np.ndarray, item: int) -> Any:
    total = np.float32(0)
    for column in range(left.shape[1]):
        total += left[row, column] * right[item, column]
    return total


@compiled
def _group_size(n_items: int, k: int) -> int:
    size = LARGEST_GROUP
    while size > 1 and size * size * k > n_items:
        size //= 2
    return size


@compiled
def _find_maxima(bounds: np.ndarray, maxima: np.ndarray) -> None:
    """A group is every so many items, so that its maximum needs no shuffling of lanes."""
    maxima[:] = -np.inf
    for start in range(0, len(bounds), len(maxima)):
        members = bounds[start : start + len(maxima)]
        for group in range(len(maxima)):
            maxima[group] = members[group] if members[group] > maxima[group] else maxima[group]


@compiled
def _rough_kth_highest(values: np.ndarray, k: int) -> Any:
    """A value that k to 2k of `values` exceed, as far as a few halvings of their range find one."""
    low = np.float32(np.inf)
    high = np.float32(-np.inf)
    for value in values:
        low = min(low, value) if value > -np.inf else low
        high = max(high, value)
    for _ in range(_HALVINGS):
        middle = (low + high) * np.float32(0.5)
        n_above = 0
        for place in range(len(values)):
            n_above += values[place] > middle
        if n_above < k:
            high = middle
        else:
            low = middle
        if k <= n_above <= 2 * k:
            break
    return low


@compiled
def _insert(lists: Arrays, row: int, score: Any, item: int, t: Any) -> None:
    scores, items, disinterest = lists
    place = scores.shape[1] - 1
    while place and scores[row, place - 1] < score:
        scores[row, place] = scores[row, place - 1]
        items[row, place] = items[row, place - 1]
        disinterest[row, place] = disinterest[row, place - 1]
        place -= 1
    scores[row, place] = score
    items[row, place] = item
    disinterest[row, place] = t


@compiled
def _rank(
    row: int, bound: np.ndarray, exact: Products, penalty: Penalty, scratch: _Scratch, lists: Arrays
) -> None:
    """Score exactly those items whose bound is above the list's lowest score."""
    users, items, user_dislikes, item_dislikes = exact
    gamma, cut, neighbour_weight, shrinkage = penalty.numbers
    span = penalty.spans[row]
    sums, _, gains, _, maxima = scratch
    scores = lists[0]
    k = scores.shape[1]
    zero = np.float32(0)
    floor = scores[row, k - 1]
    # The highest bounds come first, so that the floor soon rules out nearly all the others.
    for least in (_rough_kth_highest(maxima, k), floor):
        for group in range(len(maxima)):
            if maxima[group] <= max(least, floor):
                continue
            for item in range(group, len(bound), len(maxima)):
                if bound[np.uint64(item)] <= max(least, floor):
                    continue
                bound[item] = -np.inf
                t = _dot(user_dislikes, row, item_dislikes, item)
                t += neighbour_weight * sums[item, 0] / (sums[item, 1] + shrinkage)
                score = _dot(users, row, items, item) + gains[item] - (span if t >= cut else zero)
                if gamma:
                    score -= gamma * (max(t, zero) + math.log1p(math.exp(-abs(t))))
                if score > floor:
                    _insert(lists, row, score, item, t)
                    floor = scores[row, k - 1]


@compiled
def _hide(row: int, hidden: Arrays, bound: np.ndarray) -> None:
    offsets, items, is_barred = hidden
    bound[0] = -np.inf
    for item in items[offsets[row] : offsets[row + 1]]:
        bound[item] = -np.inf
    for item in range(len(is_barred)):
        bound[item] = np.float32(-np.inf) if is_barred[item] else bound[item]


@compiled
def _add_link_terms(row: int, terms: Links, bound: np.ndarray, scratch: _Scratch) -> int:
    """To the bounds and the gains. Returns how many `gainers` it listed, some perhaps twice."""
    sums, touched, gains, gainers, maxima = scratch
    n_terms, n_users = terms.weights.shape
    n_gainers = 0
    for term in range(n_terms):
        weight = terms.weights[term, row]
        is_logarithmic = terms.is_logarithmic[term]
        n_touched = sum_links(term * n_users + row, terms.sources, terms.links, sums, touched)
        for item in touched[:n_touched]:
            total = sums[item, 0]
            sums[item, 0] = sums[item, 1] = 0
            if total == 0:
                continue
            gain = weight * (math.log1p(total) if is_logarithmic else total)
            gains[item] += gain
            gainers[n_gainers] = item
            n_gainers += 1
            bound[item] += gain
            group = item % np.uint32(len(maxima))
            maxima[group] = max(maxima[group], bound[item])
    return n_gainers


@compiled
def _add_neighbours(row: int, penalty: Penalty, bound: np.ndarray, scratch: _Scratch) -> int:
    """To the bounds and the sums. Returns how many items it `touched`."""
    sums, touched, _, _, maxima = scratch
    slope = penalty.slopes[row]
    shrinkage = penalty.numbers[3]
    n_touched = sum_links(row, penalty.residuals, penalty.neighbours, sums, touched)
    for item in touched[:n_touched]:
        bound[item] -= slope * sums[item, 0] / (sums[item, 1] + shrinkage)
        group = item % np.uint32(len(maxima))
        maxima[group] = max(maxima[group], bound[item])
    return n_touched


@compiled
def _search(
    first: int,
    step: int,
    factors: Arrays,
    hidden: Arrays,
    exact: Products,
    terms: Links,
    penalty: Penalty,
    lists: Arrays,
) -> None:
    n_users, k = lists[0].shape
    n_items = len(exact.items)
    bounds = empty_bounds(factors, _USERS_AT_ONCE)
    scratch = _Scratch(
        np.zeros((n_items + 1, 2), np.float32),
        np.empty(n_items + 1, np.uint32),
        np.zeros(n_items, np.float32),
        np.empty(n_items * len(terms.weights), np.uint32),
        np.empty(bounds.shape[1] // _group_size(n_items, k), np.float32),
    )
    sums, touched, gains, gainers, maxima = scratch
    for start in range(first * len(bounds), n_users, step * len(bounds)):
        upper_bounds(factors, start, bounds)
        for row in range(start, min(start + len(bounds), n_users)):
            bound = bounds[row - start]
            bound[n_items:] = -np.inf
            _hide(row, hidden, bound)
            # This brings the row into the cache, for the scattered changes that follow.
            _find_maxima(bound, maxima)
            n_gainers = _add_link_terms(row, terms, bound, scratch)
            n_touched = _add_neighbours(row, penalty, bound, scratch)
            _rank(row, bound, exact, penalty, scratch, lists)
            for item in touched[:n_touched]:
                sums[item, 0] = sums[item, 1] = 0
            for item in gainers[:n_gainers]:
                gains[item] = 0


def search_under_bounds(
    factors: Arrays, hidden: Arrays, exact: Products, terms: Links, penalty: Penalty, lists: Arrays
) -> None:
    """Fill `lists`: the scores, which start at −inf, the items and their t′.

    `factors` are those of the bounds before any link counts, and `hidden` is a mask's lists.
    """
    n_tasks = -(-len(lists[0]) // _USERS_AT_ONCE)
    launch(_search, n_tasks, factors, hidden, exact, terms, penalty, lists)

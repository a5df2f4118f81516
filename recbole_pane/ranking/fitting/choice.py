"""Each scenario's rule: where its weights start, and what validation makes of them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from recbole_pane.data.held_out import HeldOut
from recbole_pane.ranking.fitting import caution
from recbole_pane.ranking.fitting.cases import Validation
from recbole_pane.ranking.fitting.regression import fitted
from recbole_pane.ranking.fitting.shortlists import Case, Shortlists
from recbole_pane.ranking.metrics import TopKMetric
from recbole_pane.ranking.ranker import Ranker
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.terms.base import LinkTerm, PriorTerm, Term
from recbole_pane.ranking.terms.taste import TasteTerm

_CANDIDATES = 100
# A second fit, on the top of each list, is nearer to what the metrics count.
_TOP = 40
# A more cautious rule prefers items that the start's candidates lack.
_GAMMA_WITHIN_REACH = 2.0
# A term that starts at 0 stays there unless it moves scores by this much, since it costs time.
_LEAST_EFFECT = 0.02
_LEAST_EFFECT_OF_LINKS = 0.1
_OF_CAUTION = ("gamma", "delta", "neighbour_weight")


@dataclass(frozen=True)
class Choices:
    """What validation may choose in a model's `rule`. Its other weights are fixed.

    Attributes:
        rule: The model's.
        names: Those of terms, and any of "gamma", "delta" and "neighbour_weight".
        terms: The terms that the model has, by name.
        metric: What chooses γ and δ.
    """

    rule: Rule
    names: Collection[str]
    terms: Mapping[str, Term]
    metric: TopKMetric = TopKMetric("signedndcg", 10)  # noqa: RUF009

    @property
    def open_terms(self) -> list[Term]:
        return [term for name, term in self.terms.items() if name in self.names]

    def start(self, scenario: str) -> Rule:
        """The rule of `scenario`, before validation."""
        terms = [term for term in self.open_terms if scenario in term.start]
        weights = {term.name: term.start[scenario] for term in terms}
        fixed = {n: weight for n, weight in self.rule.weights.items() if n not in self.names}
        cold_weights = {term.name: term.start["cold"] for term in terms if "cold" in term.start}
        rule = replace(self.rule, weights=weights | fixed, cold_weights=cold_weights)
        if "gamma" in self.names and (terms or not self.metric.is_signed):
            return replace(rule, gamma=self._usual_gamma(rule))
        return rule

    def start_of_all(self) -> Rule:
        """The rule that needs no validation, with its scenarios."""
        rule = self.start("timeless")
        has_times = any(term.needs_times for term in self.open_terms)
        if self.open_terms:
            rule = rule.with_scenario("again", self.start("again"))
        return rule.with_scenario("next", self.start("next")) if has_times else rule

    def fit(self, scenario: str, case: Case, newcomers: Case | None = None) -> Rule:
        """The rule of `scenario`, fitted on `case` and any `newcomers`."""
        start = self.start(scenario)
        if not len(case.held_out.users):
            return start
        lists = self._shortlists(case, start)
        rule = start
        if self.open_terms:
            has_newcomers = newcomers is not None and len(newcomers.held_out.users)
            others = [self._shortlists(newcomers, start)] if newcomers and has_newcomers else []
            rule = self._regressed(Shortlists.joined([lists, *others]), start, self.names)
        return rule if lists.disinterest is None else self._cautious(scenario, rule, case, lists)

    def _shortlists(self, case: Case, rule: Rule) -> Shortlists:
        return Shortlists.of(case, replace(rule, cold_weights={}), _CANDIDATES + self.metric.k)

    def _cautious(self, scenario: str, rule: Rule, case: Case, lists: Shortlists) -> Rule:
        """With γ and δ chosen by the metric. The regression, on likes alone, asks too little."""
        if "gamma" in self.names and self.open_terms:
            least = self._usual_gamma(rule) * caution.FURTHER_CAUTION.get(scenario, 1)
            rule = replace(rule, gamma=max(rule.gamma, least))
        if self.metric.is_signed and not case.held_out.dislikes.sizes.any():
            return rule  # nothing here could speak for caution
        if "gamma" in self.names:
            taste = self._taste(rule)
            gammas = [round(gamma * taste, 3) for gamma in caution.GAMMAS]
            rule = caution.improved(rule, "gamma", gammas, lists, self.metric)
            if rule.gamma > _GAMMA_WITHIN_REACH * taste:
                lists = self._shortlists(case, rule)
                rule = caution.improved(rule, "gamma", gammas, lists, self.metric)
        if "delta" in self.names:
            rule = caution.improved(rule, "delta", [*caution.DELTAS], lists, self.metric)
        return rule

    def fit_cold(self, scenario: str, rule: Rule, case: Case) -> Rule:
        """`rule`, with weights of their own for the users of `case`, who have no likes."""
        start = self.start(scenario)
        names = [term.name for term in self.open_terms if isinstance(term, PriorTerm)]
        names = [name for name in names if name in start.weights]
        if not (names and len(case.held_out.users)):
            return rule
        weights = {**start.weights, **start.cold_weights}
        start = replace(rule, weights=weights, cold_weights={})
        lists = Shortlists.of(case, start, _CANDIDATES)
        weights = dict(self._regressed(lists, start, names, signed=False).weights)
        return replace(rule, cold_weights={name: weights[name] for name in names})

    def _regressed(
        self, lists: Shortlists, start: Rule, free: Collection[str], signed: bool = True
    ) -> Rule:
        negative = [term.name for term in self.open_terms if signed and term.may_be_negative]
        rule = fitted(lists, start, free, negative)
        lists = lists.best(replace(rule, delta=None), _TOP)
        rule = fitted(lists, rule, free, negative)
        spreads = lists.values.std(1, correction=0).mean(0).tolist()
        weights = dict(rule.weights)
        for name, spread in zip(lists.names, spreads, strict=True):
            is_link = isinstance(self.terms.get(name), LinkTerm)
            least = _LEAST_EFFECT_OF_LINKS if is_link else _LEAST_EFFECT
            if not start.weights[name] and abs(weights[name]) * spread < least:
                weights[name] = 0.0
        return replace(rule, weights=weights)

    def _taste(self, rule: Rule) -> float:
        names = [name for name, term in self.terms.items() if isinstance(term, TasteTerm)]
        return sum(rule.weights.get(name, 0.0) for name in names) or 1.0

    def _usual_gamma(self, rule: Rule) -> float:
        usual = caution.USUAL_GAMMA if self.metric.is_signed else caution.GAMMA_FOR_LIKES_ALONE
        return round(usual * self._taste(rule), 3)


def fit_rule(choices: Choices, validation: Validation) -> Rule:
    """The rule of `discover`, with those of the other scenarios in it."""
    scorer = validation.scorer
    if not scorer.has_disinterest:
        choices = replace(choices, names=set(choices.names).difference(_OF_CAUTION))
    if "neighbour_weight" in choices.names:
        weight = caution.neighbour_weight(Ranker(scorer, choices.rule), validation.held_out)
        choices = replace(choices, rule=replace(choices.rule, neighbour_weight=weight))
    later = validation.periods[1]
    if validation.is_sequential:
        rule = _for_new_items(choices, "next", validation, validation.held_out)
        return rule.with_scenario("next", rule) if choices.open_terms else rule
    if later is None:
        return _for_new_items(choices, "timeless", validation, validation.held_out)
    rule = _for_new_items(choices, "discover", validation, later)
    if not choices.open_terms:
        return rule
    # All scenarios have one δ.
    choices = replace(
        choices, rule=replace(choices.rule, delta=rule.delta), names={*choices.names} - {"delta"}
    )
    following = choices.fit("next", validation.next_likes())
    # With no likes, there is nothing to follow.
    cold_weights = rule.cold_weights
    rule = rule.with_scenario("next", replace(following, cold_weights=cold_weights))
    return rule.with_scenario("again", choices.fit("again", validation.repeats()))


def _for_new_items(
    choices: Choices, scenario: str, validation: Validation, held_out: HeldOut
) -> Rule:
    known = validation.known_users(held_out)
    if not choices.open_terms:
        return choices.fit(scenario, known)
    rule = choices.fit(scenario, known, validation.newcomers(known))
    return choices.fit_cold(scenario, rule, validation.cold_users(held_out))

"""A problem file's study in the terms that SBML and PEtab share.

There, an experiment is a list of moments at which things are set. A dose sets a state to itself
plus the amount. An input that is interpolated linearly has a rate rule, whose slope is set.
"""

import bisect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError
from skerry.models.export.ids import Ids
from skerry.models.formats.toml.experiments import MAX_TERMS
from skerry.models.formulas.expression import TIME, Apply, Expression, names, substitute
from skerry.models.formulas.formula_set import constant
from skerry.models.formulas.parser import measure
from skerry.models.study.description import Event, Experiment, Schedule, Study


@dataclass(frozen=True)
class Period:
    """What is set at one time, all at once. An equilibration is at time -inf."""

    experiment: str
    time: float
    assign: Mapping[str, Expression]


class ExportedStudy:
    """Identifiers for a study, and some of its experiments as periods, in terms of those.

    What all the experiments agree on belongs to the model, and is in `shared`. The periods hold
    the rest. `start` has a number for everything that either of them sets.
    """

    def __init__(self, study: Study, experiments: Sequence[Experiment], x: Floats) -> None:
        self.study = study
        self._by_name = {each.name: each for each in study.experiments}
        # A parameter of the model is an estimated one itself, if no experiment changes it.
        involved = [
            *experiments,
            *(self._by_name[e.steady_state] for e in experiments if e.steady_state),
        ]
        used = {name for formula in study.formulas() for name in names(formula)}
        symbols = dict.fromkeys([*study.states, *study.inputs])
        symbols |= dict.fromkeys(name for name in experiments[0].values if name in used)
        fluxes = [flux.name for flux in study.fluxes]
        labels = [*(each.name for each in study.observables), *self._by_name]
        self.ids = ids = Ids([*study.box.names, *symbols, *fluxes, *labels])
        self.estimated = {name: ids.new(name, "estimate") for name in study.box.names}
        self.values = dict(zip(self.estimated.values(), x.tolist(), strict=True))
        self.symbols = {
            name: self.estimated[name]
            if all(each.values.get(name) == name for each in involved)
            else ids.new(name, "effective")
            for name in symbols
        }
        self.states = [self.symbols[name] for name in study.states]
        self.reactions = {name: ids.new(name, "flux") for name in fluxes}
        self.slopes = {
            self.symbols[name]: ids.new(f"slope of {name}", "ramp")
            for name in study.inputs
            if any(_is_ramp(each.schedules.get(name)) for each in experiments)
        }
        self._meanings: dict[str, Expression] = {**self.symbols, TIME: TIME}
        starts = (pair for each in involved for pair in each.initial.items())
        empty = {state for state, value in starts if value == 0 and not study.signed}
        self.rates = {
            flux.name: substitute(_guarded(flux.rate, empty, involved), self._meanings.__getitem__)
            for flux in study.fluxes
        }
        self._meanings |= self.rates
        self._extents = {name: measure(rate, {}) for name, rate in self.rates.items()}
        self._terms = 0
        self.events = [self._event(event) for event in study.events]

        courses = {each.name: self._periods(each) for each in experiments}
        first = courses[experiments[0].name][0].assign
        self.start = {target: self._number(value) for target, value in first.items()}
        varying, states = set[str](), set(self.states)
        for course in courses.values():
            for period in course:
                for target, value in period.assign.items():
                    if value != first[target] and (period is course[0] or target not in states):
                        varying.add(target)
        self.shared = {target: value for target, value in first.items() if target not in varying}

        def own(period: Period, is_first: bool) -> Period:
            assign = {
                target: value
                for target, value in period.assign.items()
                if target in varying or (target in states and not is_first)
            }
            return Period(period.experiment, period.time, assign)

        self.courses = {
            name: [own(period, period is course[0]) for period in course]
            for name, course in courses.items()
        }

    def formula(self, tree: Expression) -> Expression:
        """Translate a formula of symbols and fluxes, with the fluxes written out."""
        self._terms += measure(tree, self._extents)[0]
        if self._terms > MAX_TERMS:
            raise InputError(
                f"{self.study.source}: with their fluxes written out, the observables have more "
                f"than {MAX_TERMS:,} terms, which is too many to export. Shorten them."
            )
        return substitute(tree, self._meanings.__getitem__)

    def _event(self, event: Event) -> Event:
        priority, delay = event.execution.priority, event.execution.delay
        rules = replace(
            event.execution,
            priority=priority and self.formula(priority),
            delay=delay and self.formula(delay),
        )
        assign = {self.symbols[state]: self.formula(value) for state, value in event.assign.items()}
        return replace(event, trigger=self.formula(event.trigger), assign=assign, execution=rules)

    def _number(self, tree: Expression) -> float:
        return constant(substitute(tree, self.values.__getitem__))

    def _amount(self, tree: Expression) -> Expression:
        return substitute(tree, self.estimated.__getitem__) if any(names(tree)) else constant(tree)

    def _opening(
        self, experiment: Experiment, initial: Mapping[str, Expression]
    ) -> dict[str, Expression]:
        assign = {
            self.symbols[name]: self._amount(value)
            for name, value in {**initial, **experiment.values}.items()
            if name in self.symbols and self.symbols[name] not in self.values
        }
        return assign | dict.fromkeys(self.slopes.values(), 0.0)

    def _periods(self, experiment: Experiment) -> list[Period]:
        moments = {0.0: self._opening(experiment, experiment.initial)}
        for name, schedule in experiment.schedules.items():
            target = self.symbols[name]
            for time in {0.0, *schedule.times}:
                # Times are 0 or later, so time 0 is a knot or else comes before the first.
                knot = bisect.bisect_right(schedule.times, time) - 1
                assign = moments.setdefault(time, {})
                assign[target] = self._amount(schedule.values[max(knot, 0)])
                if _is_ramp(schedule):
                    assign[self.slopes[target]] = self._amount(schedule.slope(knot))
        for dose in experiment.doses:
            assign = moments.setdefault(dose.time, {})
            for state, amount in dose.add.items():
                target = self.symbols[state]
                total = Apply("+", (assign.get(target, target), self._amount(amount)))
                assign[target] = total if any(names(total)) else constant(total)
        periods = [Period(experiment.name, time, moments[time]) for time in sorted(moments)]
        if experiment.steady_state is None:
            return periods
        before = self._by_name[experiment.steady_state]
        opening = self._opening(before, {**before.initial, **experiment.origin})
        return [Period(before.name, -math.inf, opening), *periods]


def _guarded(tree: Expression, empty: set[str], experiments: Sequence[Experiment]) -> Expression:
    """Write max(X, 0)^g for a state that starts empty.

    Other integrators try values just below zero, where a fractional power is undefined.
    """
    if not isinstance(tree, Apply):
        return tree
    base, *rest = (_guarded(each, empty, experiments) for each in tree.arguments)
    if (
        tree.operator == "^"
        and not empty.isdisjoint(names(base))
        and not _is_whole(rest[0], experiments)
    ):
        base = Apply("max", (base, 0.0))
    return Apply(tree.operator, (base, *rest))


def _is_whole(order: Expression, experiments: Sequence[Experiment]) -> bool:
    def value(experiment: Experiment) -> float:
        meant = substitute(order, lambda name: experiment.values.get(name, name))
        return math.nan if any(names(meant)) else constant(meant)

    return all(value(each).is_integer() for each in experiments)


def _is_ramp(schedule: Schedule | None) -> bool:
    return schedule is not None and schedule.interpolation == "linear" and len(schedule.times) > 1

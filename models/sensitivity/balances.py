"""An experiment's rates and starting amounts, and their derivatives by inputs and parameters."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.formulas.algebra import Substitution, symbols
from skerry.models.formulas.expression import TIME, Apply, Expression, substitute
from skerry.models.formulas.formula_set import FormulaSet, constant
from skerry.models.study.description import Experiment, Study

_FINAL_TIME = 1e15
_STATE, _ESTIMATED, _FACTOR, _RATE = "state ", "estimated ", "factor ", "rate "


@dataclass(frozen=True, eq=False)
class Linearised:
    values: Floats
    by_state: Floats  # (values, states)
    by_cause: Floats  # by the logarithm of each cause, and then of a factor in each flux's rate


class Balances:
    """The *causes* are the estimated parameters, and the inputs and fixed parameters.

    Each of the latter is multiplied by a factor of 1, and the derivative by that factor is the one
    by its logarithm. Defaults that are formulas of it follow, unless the experiment replaces them.
    """

    def __init__(self, study: Study, experiment: Experiment, x: Floats) -> None:
        self._study, self._experiment = study, experiment
        self._estimates = dict(zip(study.box.names, x.tolist(), strict=True))
        final = {name: each.values[-1] for name, each in experiment.schedules.items()}
        self._settings = {**experiment.initial, **dict(experiment.values.items()), **final}
        stems = {name.partition("[")[0] for name in study.box.names}
        constants = dict.fromkeys([*study.inputs, *experiment.values])
        fixed = [name for name in constants if name not in stems]
        self.causes = (*fixed, *study.box.names)
        self._scale = np.concatenate([np.ones(len(fixed)), x, np.ones(len(study.fluxes))])
        kinds = (_STATE, study.states), (_FACTOR, fixed), (_ESTIMATED, study.box.names)
        marked = [mark + name for mark, names in kinds for name in names]
        self._column = {name: [place] for place, name in enumerate(marked)}
        self._symbolic = Substitution(self._definition)
        self._numbers = Substitution(self._number)
        own = {*study.states, *(flux.name for flux in study.fluxes), *constants}
        observed = {each.name: each.formula for each in study.observables if each.name not in own}
        self.observables = tuple(observed)
        rates = {flux.name: self._running(flux.rate) for flux in study.fluxes}
        self._column |= {_RATE + name: [len(marked) + row] for row, name in enumerate(rates)}
        rates = {name: Apply("*", (_RATE + name, rate)) for name, rate in rates.items()}
        formulas = [self._running(formula, rates) for formula in observed.values()]
        self._outputs = self._set([*rates.values(), *formulas])
        self.used = np.zeros(len(self._column), bool)
        """Which states, and then which causes, have been met in a formula."""

    def at(self, states: Floats, causes: bool = True) -> Linearised:
        """Return the fluxes, and then the observables. Without `causes`, `by_cause` is empty."""
        return self._linearised(self._outputs, states, causes)

    def start(self, before: Linearised | None) -> Linearised:
        """Return the initial values with all doses added, given any steady state `before` them."""
        states, experiment = self._study.states, self._experiment
        amounts: dict[str, list[Expression]] = {
            state: [self._symbolic(state) if state in experiment.initial else 0.0]
            for state in states
        }
        for dose in experiment.doses:
            for state, amount in dose.add.items():
                amounts[state].append(_marked(amount))
        sums = self._set(Apply("+", (0.0, *terms)) for terms in amounts.values())
        found = self._linearised(sums, np.zeros(len(states)), True)
        if before is not None:
            kept = np.array([state not in experiment.initial for state in states])
            found.values[kept] += before.values[kept]
            found.by_cause[kept] += before.by_cause[kept]
        return found

    def _linearised(self, formulas: FormulaSet, states: Floats, causes: bool) -> Linearised:
        inputs, count = np.concatenate([states, self._scale]), len(states)
        slopes = np.zeros((formulas.size, len(inputs) if causes else count))
        wanted = formulas.columns < slopes.shape[1]
        where = formulas.rows[wanted], formulas.columns[wanted]
        np.add.at(slopes, where, formulas.derivatives(inputs)[wanted])
        self.used[formulas.columns] = True
        slopes[:, count:] *= self._scale if causes else 1.0
        return Linearised(formulas(inputs[None])[0], slopes[:, :count], slopes[:, count:])

    def _set(self, formulas: Iterable[Expression]) -> FormulaSet:
        return FormulaSet((f, [row], self._column.__getitem__) for row, f in enumerate(formulas))

    def _running(self, tree: Expression, rates: dict[str, Expression] | None = None) -> Expression:
        def meaning(name: str) -> Expression:
            if _STATE + name in self._column:
                return _STATE + name
            if name == TIME:
                return _FINAL_TIME
            return rates[name] if rates and name in rates else self._symbolic(name)

        return substitute(tree, meaning)

    def _definition(self, name: str) -> Expression | None:
        """Say what a name is at the start, in terms of other names and of marked causes."""
        if name in self._column:
            return None
        formula = self._study.definitions.get(name)
        if name in self._settings and (formula is None or not self._follows(name, formula)):
            formula = _marked(self._settings[name])
        elif formula is None:
            formula = _ESTIMATED + name
        return Apply("*", (_FACTOR + name, formula)) if _FACTOR + name in self._column else formula

    def _follows(self, name: str, formula: Expression) -> bool:
        if not symbols(formula):
            return False
        own, default = (constant(self._numbers(each)) for each in (name, formula))
        return bool(np.isclose(own, default, rtol=1e-12, atol=0))

    def _number(self, name: str) -> Expression:
        if name in self._settings:
            return substitute(self._settings[name], self._estimates.__getitem__)
        if name in self._estimates:
            return float(self._estimates[name])
        return self._study.definitions.get(name, np.nan)


def _marked(tree: Expression) -> Expression:
    return substitute(tree, _ESTIMATED.__add__)

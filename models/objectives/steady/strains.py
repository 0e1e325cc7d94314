"""The experiments that are measured at a steady state, as algebraic equations."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.linalg import orth
from scipy.sparse import csr_array

from skerry.models.core.arrays import Floats, Ints
from skerry.models.formulas.expression import Expression
from skerry.models.formulas.formula_set import FormulaSet
from skerry.models.objectives.misfit import Misfit
from skerry.models.ode.sparse import starts
from skerry.models.study.description import Experiment
from skerry.models.study.overlay import differences

SCARCE = 1e-3
"""The share of its usual size below which a state's logarithm no longer counts."""

_PULL, _REFERENCE_PULL = 0.5, 4.0


@dataclass(frozen=True, eq=False)
class Linearised:
    """One strain's formulas: the rates, then the observables, then the initial values.

    The derivatives are partial: an observable also depends on both through the rates.
    """

    values: Floats
    by_states: csr_array  # by their logarithms
    by_rates: csr_array
    by_parameters: csr_array


class Strains:
    """A *strain* is such an experiment. All share one set of formulas, of symbols and states."""

    def __init__(self, misfit: Misfit, rows: Ints) -> None:
        """`rows` are the measurements at those steady states."""
        self.misfit, study = misfit, misfit.study
        self.experiments, strain = np.unique(
            study.measurements.experiment[rows], return_inverse=True
        )
        self.rows = np.split(rows, starts(strain, len(self.experiments))[1:-1])
        self.states, self.fluxes = len(study.states), len(study.fluxes)
        self.first_initial = self.fluxes + len(study.observables)
        self.symbols = list(study.experiments[self.experiments[0]].values)
        initial = [f"{state} at first" for state in study.states]
        fluxes = [flux.name for flux in study.fluxes]
        inputs = (*study.states, *self.symbols, *initial, *fluxes)
        self._column = {name: place for place, name in enumerate(inputs)}
        formulas = (
            *(f.rate for f in study.fluxes),
            *(o.formula for o in study.observables),
            *initial,
        )
        self._formulas = FormulaSet(
            (formula, [place], lambda name: [self._column[name]])
            for place, formula in enumerate(formulas)
        )
        self._slots, self._table = self._slots_of([study.experiments[e] for e in self.experiments])
        usual = np.sort(self._table, axis=0)[len(self._table) // 2]
        self.reference = int(np.count_nonzero(self._table != usual, axis=1).argmin())
        """The strain that the others are variants of."""
        self.pulls = np.where(np.arange(len(self)) == self.reference, _REFERENCE_PULL, _PULL)
        """For each strain, the reciprocal of the usual scatter of its states' logarithms."""

    def __len__(self) -> int:
        return len(self.experiments)

    @cached_property
    def stoichiometry(self) -> Floats:
        matrix = np.zeros((self.states, self.fluxes))
        for place, flux in enumerate(self.misfit.study.fluxes):
            for state, weight in flux.stoichiometry.items():
                matrix[self._column[state], place] = weight
        return matrix

    @cached_property
    def directions(self) -> Floats:
        """An orthonormal basis of the changes of state that keep every total."""
        return np.asarray(orth(self.stoichiometry))

    @cached_property
    def usual_states(self) -> Floats:
        """The reference's initial values, or its measured states where those belie them."""
        study, rows = self.misfit.study, self.rows[self.reference]
        data, scale = study.measurements, self.misfit.simulation.scale[: self.states]
        initial = self.of_reference(study.box.nominal(), scale).values[self.first_initial :]
        usual = np.where(initial > 0, initial, scale)
        state = self.measured_states(self.reference)
        rows, state = rows[state >= 0], state[state >= 0]
        misses = self.misfit.differences(usual[state], rows) * (1 if data.sd_given else 10)
        if len(rows) and np.mean(misses**2) > 4:
            usual[state] = np.where(data.value[rows] > 0, data.value[rows], usual[state])
        return usual

    def observables(self, strain: int) -> Ints:
        """Return the place of each of a strain's measurements among its formulas."""
        return self.fluxes + self.misfit.study.measurements.observable[self.rows[strain]]

    def measured_states(self, strain: int) -> Ints:
        """Return the state that each of its measurements is of, or -1."""
        return self._bare[self.observables(strain) - self.fluxes]

    def hidden(self, strain: int) -> Ints:
        """Return the states that it has no measurement of."""
        counts = np.bincount(self.measured_states(strain) + 1, minlength=self.states + 1)
        return np.flatnonzero(counts[1:] == 0)

    def rates(self, x: Floats, states: Floats) -> Floats:
        """Return the reference's rates at these states, for each row of parameters."""
        symbols = self._slots(x)[:, self._table[self.reference]]
        inputs = np.hstack([np.tile(states, (len(x), 1)), symbols, np.zeros((len(x), self.fluxes))])
        return self._formulas(inputs)[:, : self.fluxes]

    def of_reference(self, x: Floats, states: Floats, rates: Floats | None = None) -> Linearised:
        return next(self.linearised(x, np.array([self.reference]), states[None], rates))

    def linearised(
        self, x: Floats, strains: Ints, states: Floats, rates: Floats | None = None
    ) -> Iterator[Linearised]:
        """`states` has a row for each of the strains. Observables may be given other `rates`."""
        formulas, slots, table = self._formulas, self._slots, self._table[strains]
        slopes = csr_array(
            (slots.derivatives(x), (slots.rows, slots.columns)), (slots.size, len(x))
        )
        inputs = np.hstack([states, slots(x[None])[0][table], np.zeros((len(table), self.fluxes))])
        inputs[:, -self.fluxes :] = formulas(inputs)[:, : self.fluxes] if rates is None else rates
        for values, derivatives, own, amounts in zip(
            formulas(inputs), formulas.derivatives(inputs), table, states, strict=True
        ):
            by_states, by_symbols, by_rates = (
                csr_array((derivatives[entries], *pattern), (formulas.size, width))
                for entries, pattern, width in self._patterns
            )
            by_states.data *= amounts[by_states.indices]
            yield Linearised(values, by_states, by_rates, by_symbols @ slopes[own])

    @cached_property
    def _patterns(self) -> list[tuple[Ints, tuple[Ints, Ints], int]]:
        """Sort the derivatives into sparse tables: by states, by symbols and by rates."""
        rows, columns, patterns = self._formulas.rows, self._formulas.columns, []
        order = np.argsort(rows, kind="stable")
        for first, last in pairwise(np.cumsum([0, self.states, self._table.shape[1], self.fluxes])):
            own = order[(columns[order] >= first) & (columns[order] < last)]
            pattern = columns[own] - first, starts(rows[own], self._formulas.size)
            patterns.append((own, pattern, last - first))
        return patterns

    @cached_property
    def _bare(self) -> Ints:
        study = self.misfit.study
        place: dict[Expression, int] = {state: n for n, state in enumerate(study.states)}
        return np.array([place.get(each.formula, -1) for each in study.observables])

    def _slots_of(self, experiments: list[Experiment]) -> tuple[FormulaSet, Ints]:
        """Return each distinct value of a symbol, and a table of those for each strain."""
        study, first = self.misfit.study, experiments[0].values
        by_name, slot_of = {each.name: each for each in study.experiments}, dict[Expression, int]()
        table = np.empty((len(experiments), len(self.symbols) + self.states), np.int64)
        table[:, : len(self.symbols)] = [
            slot_of.setdefault(v, len(slot_of)) for v in first.values()
        ]
        for row, experiment in zip(table, experiments, strict=True):
            for name in sorted(differences(first, experiment.values)):
                slot = slot_of.setdefault(experiment.values[name], len(slot_of))
                row[self._column[name] - self.states] = slot
            before = by_name[experiment.steady_state or experiment.name].initial
            initial = dict(
                [*before.items(), *experiment.origin.items(), *experiment.initial.items()]
            )
            amounts = (initial[state] for state in study.states)
            row[len(self.symbols) :] = [slot_of.setdefault(each, len(slot_of)) for each in amounts]
        column = {name: [place] for place, name in enumerate(study.box.names)}
        return FormulaSet((e, [slot], column.__getitem__) for e, slot in slot_of.items()), table

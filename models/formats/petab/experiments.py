"""Applies the periods of each experiment to the model."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted
from skerry.models.formats.petab.designs import Design, DesignPeriod, Settings
from skerry.models.formats.sbml.equations import Equations, held_as_amounts, moving_ids
from skerry.models.formats.sbml.model import SbmlModel
from skerry.models.formulas.algebra import Expansion, rewrite, symbols
from skerry.models.formulas.expression import TIME, Expression
from skerry.models.study.description import Change, Experiment, Schedule


class Protocol:
    """Decides which ids are states, inputs, parameters or plain numbers, and gives their values.

    `table` holds the parameter table's values by id: numbers, and names of estimated parameters.
    `from_zero` names the equilibrations of experiments that start at another time than 0.
    """

    def __init__(
        self,
        model: SbmlModel,
        designs: Sequence[Design],
        table: Mapping[str, Expression],
        version: int,
        from_zero: Collection[str],
    ) -> None:
        self._from_zero = from_zero
        self._model, self._table, self._version = model, table, version
        later = [period for design in designs for period in self._later(design)]
        moving, amounts = _states(model, later)
        self._reset = {name for period in later for name in period.settings}
        stepped = (
            name for each in designs for period in each.periods[1:] for name in period.settings
        )
        self.inputs = tuple(name for name in dict.fromkeys(stepped) if name not in moving)
        self._moving = moving
        self._origins = {design.name: self.origin(design) for design in designs}
        estimated = {name for name in table.values() if isinstance(name, str)}
        self.equations = Equations(model, moving, amounts, estimated, self.inputs, self._symbol)

    def experiment(self, design: Design, wanted: Mapping[str, Expression]) -> Experiment:
        """Lay out an experiment. `wanted` maps each parameter symbol to a formula of ids."""
        equations, origin = self.equations, self._origins[design.name]
        start = design.periods[0].time
        current: dict[str, Expression] = {}  # the ids that periods have set, other than states

        def leaf(name: str, time: float) -> Expression:
            if name in self._moving:
                return rewrite(equations.expand(name), partial(of_symbol, time=time))
            return time if name == TIME else current[name] if name in current else origin(name)

        def of_symbol(name: str, time: float) -> Expression:
            return name if name in states else leaf(name, time)

        def at(time: float) -> Expansion:
            return Expansion(self._model.formulas.get, partial(leaf, time=time))

        states = set(equations.state_of.values())
        initial: dict[str, Expression] = {}
        if design.equilibration is None:
            initial = equations.setting({name: origin(name) for name in equations.state_of}, origin)
        changes, steps = [], {start: dict(current)}
        for period in self._later(design):
            before = at(period.time)
            values = {name: before(value) for name, value in period.settings.items()}
            assign = equations.setting(values, before)
            current.update({n: value for n, value in values.items() if n not in self._moving})
            steps[period.time] = dict(current)
            if period.time == start and states.isdisjoint(symbols(*assign.values())):
                initial = assign
            elif assign:
                changes.append(Change(period.time, assign))

        def value(name: str, time: float) -> Expression:
            return steps[time][name] if name in steps[time] else origin(name)

        schedules = {
            name: Schedule(tuple(steps), tuple(value(name, time) for time in steps), "step")
            for name in self.inputs
            if any(name in period.settings for period in design.periods[1:])
        }
        first = Expansion(lambda name: None, partial(value, time=start))
        everything = {**{name: name for name in self.inputs}, **wanted}
        return Experiment(
            name=design.name,
            initial=initial,
            values={n: first(meant) for n, meant in everything.items() if n not in schedules},
            schedules=schedules,
            doses=(),
            steady_state=design.equilibration.name if design.equilibration else None,
            origin={},
            start=start,
            changes=tuple(changes),
        )

    def _later(self, design: Design) -> list[DesignPeriod]:
        """Return the periods that act on a model which is already running."""
        if design.equilibration is None:
            return list(design.periods[1:])
        return list(design.periods)

    def origin(self, design: Design) -> Expansion:
        """Return the ids' values when the model starts, in terms of estimated parameters."""
        first = (design.equilibration or design).periods[0]
        settings: Settings = first.settings
        if self._version == 1 and design.equilibration:
            # Parameters are worked out anew from the second condition, and species are kept.
            kept = self._start(design.equilibration.name, first.time, settings, {})
            species = {name: kept for name in self._model.species if name in self._model.initial}
            return self._start(design.name, first.time, design.periods[0].settings, species)
        time = 0.0 if (design.equilibration or design).name in self._from_zero else first.time
        return self._start(design.name, time, settings, {})

    def _start(
        self, experiment: str, time: float, settings: Settings, kept: Mapping[str, Expansion]
    ) -> Expansion:
        model = self._model
        # In version 2, a condition reads the values from before it, as in A = A + 5.
        plain = self._start(experiment, time, {}, {}) if settings else None

        def definition(name: str) -> Expression | None:
            if name in settings or name in kept or name in self._table:
                return None
            return model.formulas.get(name, model.initial.get(name))

        def leaf(name: str) -> Expression:
            if plain and name in settings:
                return plain(settings[name])
            if name in kept:
                return kept[name](name)
            if name != TIME and name not in self._table:
                raise InputError(
                    f"{quoted(name)} has no value in experiment {quoted(experiment)}. Give it one "
                    "in the model, the parameter table or a condition."
                )
            return self._table.get(name, time)

        return Expansion(definition, leaf)

    def _symbol(self, name: str) -> Expression:
        """Return the number that an id always is, or else the id."""
        if name in self._reset:
            return name
        first, *others = (origin(name) for origin in self._origins.values())
        return first if isinstance(first, float) and all(v == first for v in others) else name


def _states(model: SbmlModel, later: Collection[DesignPeriod]) -> tuple[set[str], set[str]]:
    """Return the ids that must be states, and those of them that are held as amounts."""
    expand = Expansion(model.formulas.get)
    reads = [
        (name, symbols(expand(value)))
        for period in later
        for name, value in period.settings.items()
    ]
    moving = moving_ids(model)
    while True:
        amounts = held_as_amounts(model, moving)
        more = amounts | {name for name, read in reads if not moving.isdisjoint(read)}
        if more <= moving:
            return moving, amounts
        moving |= more

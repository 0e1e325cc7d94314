"""Finds what experiments set, in a time that grows with their changes and not with the model."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace

from skerry.models.formulas.expression import Expression, names, substitute
from skerry.models.study.description import Dose, Experiment
from skerry.models.study.overlay import Overlay, overlaid


def settings(experiments: Iterable[Experiment]) -> Iterator[tuple[str, Expression]]:
    """Yield each state, input and parameter with all that any experiment sets it to or adds."""
    unseen: dict[int, set[str]] = {}  # of a shared table, the names replaced in all so far
    for experiment in experiments:
        for table in _tables(experiment):
            if not isinstance(table, Overlay):
                yield from table.items()
                continue
            if id(table.shared) not in unseen:
                unseen[id(table.shared)] = set(table.shared)
            names_left = unseen[id(table.shared)]
            yield from (
                (name, table.shared[name]) for name in sorted(names_left - table.own.keys())
            )
            yield from table.own.items()
            unseen[id(table.shared)] = names_left & table.own.keys()
        for name, schedule in experiment.schedules.items():
            yield from ((name, value) for value in schedule.values)


def _tables(experiment: Experiment) -> list[Mapping[str, Expression]]:
    later = [dose.add for dose in experiment.doses] + [each.assign for each in experiment.changes]
    return [experiment.values, experiment.initial, experiment.origin, *later]


class Mentions:
    """Finds where experiments use some parameters. A table that they share is searched once."""

    def __init__(self, parameters: Iterable[str]) -> None:
        self.parameters = set(parameters)
        self._shared: dict[int, list[str]] = {}

    def _entries(self, table: Mapping[str, Expression]) -> Iterator[tuple[str, Expression]]:
        keys: Iterable[str] = table
        if isinstance(table, Overlay):
            if id(table.shared) not in self._shared:
                self._shared[id(table.shared)] = [key for key, _ in self._entries(table.shared)]
            keys = dict.fromkeys([*self._shared[id(table.shared)], *table.own])
        return (
            (key, table[key]) for key in keys if not self.parameters.isdisjoint(names(table[key]))
        )

    def forget(self, parameters: set[str]) -> None:
        """Stop looking for these."""
        self.parameters -= parameters
        self._shared.clear()

    def behind(self, symbols: Container[str], experiment: Experiment) -> set[str]:
        """Return those of the parameters to which the experiment sets any of the symbols."""
        tables = _tables(experiment)
        trees = [tree for each in tables for key, tree in self._entries(each) if key in symbols]
        for name, schedule in experiment.schedules.items():
            trees += schedule.values if name in symbols else ()
        return {name for tree in trees for name in names(tree)} & self.parameters

    def rewritten(self, experiment: Experiment, meanings: Mapping[str, Expression]) -> Experiment:
        """Return the experiment with each of the parameters replaced by its meaning."""

        def meaning(name: str) -> Expression:
            return meanings.get(name, name)

        def each(table: Mapping[str, Expression]) -> Mapping[str, Expression]:
            new = {key: substitute(tree, meaning) for key, tree in self._entries(table)}
            return overlaid(table, new) if isinstance(table, Overlay) else {**table, **new}

        return replace(
            experiment,
            initial=each(experiment.initial),
            origin=each(experiment.origin),
            values=each(experiment.values),
            schedules={
                name: replace(old, values=tuple(substitute(v, meaning) for v in old.values))
                for name, old in experiment.schedules.items()
            },
            doses=tuple(Dose(dose.time, each(dose.add)) for dose in experiment.doses),
        )

"""The names of a problem, and where in its formulas each may stand."""

import graphlib
import math
import re
from collections.abc import Mapping

from skerry.models.core.errors import InputError
from skerry.models.core.wording import closest, quoted
from skerry.models.formats.sbml.equations import moving_ids
from skerry.models.formats.sbml.model import SbmlModel
from skerry.models.formats.toml.schema import ExperimentTable, ProblemTables, key_path
from skerry.models.formulas.expression import TIME, Expression, names, substitute
from skerry.models.formulas.parser import MAX_DEPTH, NAME, measure, parse_formula

MAX_NAMED_TERMS = 1_000_000

CHANGEABLE = ("states", "inputs", "parameters")
RUNNING = (*CHANGEABLE, "fluxes", "rules")
"""The tables whose names have a value while the model runs."""

_KINDS = {
    "states": "a state",
    "inputs": "an input",
    "parameters": "a parameter",
    "fluxes": "a flux",
    "rules": "defined by a rule of the model",
    "assignments": "an assignment",
    "observables": "an observable",
}


class Symbols:
    """Knows which table of the problem file declares each name, or would for an id of `model`."""

    def __init__(self, tables: ProblemTables, model: SbmlModel | None = None) -> None:
        self.model = model
        self.table_of: dict[str, str] = _tables_of(model) if model else {}
        for table in _KINDS:
            for name in getattr(tables, table, ()):
                if table == "parameters" and model and name in model.initial:
                    continue
                self._check_name(table, name)
                first = self.table_of.setdefault(name, table)
                # An observable may give what can be measured anyway a transform and a default sd.
                restates = (
                    table == "observables"
                    and (first not in ("inputs", "parameters") or (model and name in model.species))
                    and (tables.observables[name].formula or name).strip() == name
                )
                if first != table and not restates:
                    fix = "Remove it" if model and name in model else "Rename one of them"
                    raise InputError(
                        f"{key_path(table, name)}: {quoted(name)} is already {_KINDS[first]}. "
                        f"{fix}."
                    )
        self._variable = "time" if tables.variable is None else tables.variable
        if tables.variable in self.table_of or not re.fullmatch(NAME, self._variable):
            raise InputError(
                f"variable: {quoted(self._variable)} is declared below, or is no name that a "
                "formula could use. Rename it."
            )
        self.assigned = NamedFormulas("assignments")
        self.assigned.define(
            {
                name: self._tree(text, key_path("assignments", name), *RUNNING)
                for name, text in tables.assignments.items()
            }
        )

    @property
    def changeable(self) -> list[str]:
        """The names that an experiment can give another value."""
        return [name for name, table in self.table_of.items() if table in CHANGEABLE]

    def kind(self, name: str) -> str | None:
        """Say what a name is, as in "a state"."""
        return _KINDS.get(self.table_of.get(name, ""))

    def parse(self, text: float | str, key: str, *allowed: str) -> Expression:
        """Parse a formula that may use the names of the allowed tables, and write out assignments.

        One that may use states may use the time too. `time` means it unless the file declares
        that name, and `time()` always does. `pi` gives way to a declared name likewise.
        """
        tree = self._tree(text, key, *allowed)
        if not (used := self.assigned.formulas.keys() & names(tree)):
            return tree
        for name in sorted(used):
            for part in dict.fromkeys(names(self.assigned.formulas[name])):
                self._admit(part, f"{key}, through {quoted(name)}", *allowed)
        return self.assigned.written_out(tree, key)

    def parse_constant(self, text: float | str, key: str) -> Expression:
        """Parse an amount. An id of an SBML model stands for its value at the start."""
        tree = self.parse(text, key, *(RUNNING if self.model else ("parameters",)))
        if self.model and TIME in names(tree):
            raise InputError(f"{key}: this cannot use the time. Give a schedule, or use an event.")
        return tree

    def _tree(self, text: float | str, key: str, *allowed: str) -> Expression:
        tree = parse_formula(text, key) if isinstance(text, str) else text
        known: dict[str, Expression] = {}
        for name in names(tree):
            if name not in self.table_of and name in (self._variable, "pi"):
                known[name] = TIME if name == self._variable else math.pi
            if known.get(name) != math.pi and self.table_of.get(name) != "assignments":
                self._admit(TIME if name in known else name, key, *allowed)
        return substitute(tree, lambda name: known.get(name, name)) if known else tree

    def _admit(self, name: str, key: str, *allowed: str) -> None:
        if name != TIME:
            self.require(name, key, *allowed)
        elif "states" not in allowed:
            raise InputError(
                f"{key}: only rates, observables and their sd can use the time. Give the "
                "input a schedule, or write the formula into the rate."
            )

    def require(self, name: str, key: str, *allowed: str) -> None:
        """Refuse a name that none of the allowed tables declares."""
        table = self.table_of.get(name)
        if table in allowed:
            return
        where = " or ".join(f"[{table}]" for table in allowed[:3])
        if table:
            fix = "a species, compartment or parameter" if self.model else f"a name from {where}"
            raise InputError(
                f"{key}: {quoted(name)} is {_KINDS[table]}, which cannot be used here. Use {fix}."
            )
        where = "[parameters], as the model lacks it" if self.model else where
        if name.lower() in ("t", "time"):
            raise InputError(
                f"{key}: unknown name {quoted(name)}. Rates, observables and their sd can use "
                f"the time, written 'time'. Anything else must be declared under {where}."
            )
        choices = [
            known for known, own in self.table_of.items() if own in (*allowed, "assignments")
        ]
        if key.startswith("experiments.") and "inputs" in allowed:
            choices += ExperimentTable.model_fields
        near = self.nearest(name, choices)
        fix = f"Did you mean {quoted(near)}? If not, declare" if near else "Declare"
        raise InputError(f"{key}: unknown name {quoted(name)}. {fix} it under {where}.")

    def nearest(self, name: str, choices: list[str]) -> str | None:
        """Return the id or local parameter that has this name in SBML, or the likeliest slip."""
        if self.model and self.model.labels.get(name) in choices:
            return self.model.labels[name]
        return next((c for c in choices if c.endswith(f".{name}")), None) or closest(name, choices)

    def _check_name(self, table: str, name: str) -> None:
        if table in ("fluxes", "observables"):
            check_label(table, name)
        elif self.model and name in self.model.labels and not re.fullmatch(NAME, name):
            meant = quoted(self.model.labels[name])
            raise InputError(f"{key_path(table, name)}: this is a name. Give its id, {meant}.")
        elif self.model and "." in name:
            near = closest(name, self.model.initial)
            raise InputError(
                f"{key_path(table, name)}: no reaction of the model has this local parameter. "
                + (f"Did you mean {quoted(near)}?" if near else "Check the ids.")
            )
        elif not re.fullmatch(NAME, name):
            raise InputError(
                f"{key_path(table, name)}: a formula could not use this name. Use letters, digits "
                "and _, and do not start with a digit."
            )
        elif name in ExperimentTable.model_fields:
            raise InputError(f"{table}.{name}: experiments use this word as a key. Rename it.")


def _tables_of(model: SbmlModel) -> dict[str, str]:
    moving = moving_ids(model)
    tables = {
        name: "parameters" if name not in model.species else "inputs" for name in model.initial
    }
    tables |= {n: "states" for n in tables if n in moving}
    tables |= dict.fromkeys(model.formulas, "rules")
    return tables | {reaction.name: "fluxes" for reaction in model.reactions}


def check_label(table: str, name: str) -> None:
    """Refuse a name that a cell of a data table could not hold as it is."""
    if not name or name != name.strip() or not name.isprintable():
        raise InputError(
            f"{key_path(table, name)}: the name is empty, has a space at one end, or holds an "
            "invisible character. Rename it."
        )


class NamedFormulas:
    """The formulas of one table, which may name each other, written out within the limits."""

    def __init__(self, table: str) -> None:
        self.formulas: dict[str, Expression] = {}
        self._table, self._total = table, 0
        self._extents: dict[str, tuple[int, int]] = {}

    def define(self, parsed: Mapping[str, Expression]) -> None:
        uses = {name: [n for n in names(tree) if n in parsed] for name, tree in parsed.items()}
        try:
            order = list(graphlib.TopologicalSorter(uses).static_order())
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            raise InputError(
                f"{key_path(self._table, cycle[0])}: it is defined through itself "
                f"({' uses '.join(cycle[:10])}). Write one of these in terms of states and fluxes."
            ) from None
        for name in order:
            self.formulas[name] = self.written_out(parsed[name], key_path(self._table, name))
            self._extents[name] = measure(parsed[name], self._extents)

    def written_out(self, tree: Expression, key: str) -> Expression:
        size, depth = measure(tree, self._extents)
        self._total += size
        if self._total > MAX_NAMED_TERMS or depth > MAX_DEPTH:
            raise InputError(
                f"{key}: written out, the {self._table} have more than {MAX_NAMED_TERMS:,} terms "
                f"or are nested more than {MAX_DEPTH} deep. Define them directly in terms of "
                "states and fluxes."
            )
        return substitute(tree, lambda used: self.formulas.get(used, used))

"""The part of a problem that all experiments share: its names, fluxes and observables."""

import graphlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from skerry.models.core.errors import InputError
from skerry.models.core.wording import closest, quoted
from skerry.models.formats.toml.reactions import (
    is_power_law,
    is_reversible,
    parse_reaction,
    rate_factors,
)
from skerry.models.formats.toml.schema import ExperimentTable, ProblemTables, key_path
from skerry.models.formulas.expression import TIME, Expression, names, substitute
from skerry.models.formulas.parser import MAX_DEPTH, NAME, measure, parse_formula
from skerry.models.study.description import Flux, Observable

MAX_OBSERVABLE_TERMS = 1_000_000

CHANGEABLE = ("states", "inputs", "parameters")
_KINDS = {
    "states": "a state",
    "inputs": "an input",
    "parameters": "a parameter",
    "fluxes": "a flux",
    "observables": "an observable",
}


@dataclass(frozen=True)
class Network:
    """The fluxes, and all that can be measured: declared observables, then states and fluxes."""

    fluxes: tuple[Flux, ...]
    observables: Mapping[str, Observable]
    noise: Mapping[str, Expression]  # the observables whose sd is a formula, and that formula
    variables: frozenset[str]  # the states and inputs


class Symbols:
    """Knows which table of the problem file declares each name."""

    def __init__(self, tables: ProblemTables) -> None:
        self.table_of: dict[str, str] = {}
        for table in _KINDS:
            for name in getattr(tables, table):
                _check_name(table, name)
                first = self.table_of.setdefault(name, table)
                # An observable may give a state or a flux a transform and a default sd.
                restates = (
                    table == "observables"
                    and first in ("states", "fluxes")
                    and (tables.observables[name].formula or name).strip() == name
                )
                if first != table and not restates:
                    raise InputError(
                        f"{key_path(table, name)}: {quoted(name)} is already {_KINDS[first]}. "
                        "Rename one of them."
                    )
        self._variable = "time" if tables.variable is None else tables.variable
        if tables.variable in self.table_of or not re.fullmatch(NAME, self._variable):
            raise InputError(
                f"variable: {quoted(self._variable)} is declared below, or is no name that a "
                "formula could use. Rename it."
            )

    @property
    def changeable(self) -> list[str]:
        """The names that an experiment can give another value."""
        return [name for name, table in self.table_of.items() if table in CHANGEABLE]

    def kind(self, name: str) -> str | None:
        """Say what a name is, as in "a state"."""
        return _KINDS.get(self.table_of.get(name, ""))

    def parse(self, text: float | str, key: str, *allowed: str) -> Expression:
        """Parse a formula that may use the names of the allowed tables.

        One that may use states may use the time too. `time` means it unless the file declares
        that name, and `time()` always does.
        """
        tree = parse_formula(text, key) if isinstance(text, str) else text
        clock = (TIME,) if self._variable in self.table_of else (TIME, self._variable)
        timed = False
        for name in names(tree):
            if name not in clock:
                self.require(name, key, *allowed)
            elif "states" not in allowed:
                raise InputError(
                    f"{key}: only rates, observables and their sd can use the time. Give the "
                    "input a schedule, or write the formula into the rate."
                )
            else:
                timed = True
        return substitute(tree, lambda name: TIME if name in clock else name) if timed else tree

    def require(self, name: str, key: str, *allowed: str) -> None:
        """Refuse a name that none of the allowed tables declares."""
        table = self.table_of.get(name)
        if table in allowed:
            return
        where = " or ".join(f"[{table}]" for table in allowed[:3])
        if table:
            raise InputError(
                f"{key}: {quoted(name)} is {_KINDS[table]}, which cannot be used here. "
                f"Use a name from {where}."
            )
        if name.lower() in ("t", "time"):
            raise InputError(
                f"{key}: unknown name {quoted(name)}. Rates, observables and their sd can use "
                f"the time, written 'time'. Anything else must be declared under {where}."
            )
        choices = [known for known, table in self.table_of.items() if table in allowed]
        if key.startswith("experiments.") and "inputs" in allowed:
            choices += ExperimentTable.model_fields
        near = closest(name, choices)
        fix = f"Did you mean {quoted(near)}? If not, declare" if near else "Declare"
        raise InputError(f"{key}: unknown name {quoted(name)}. {fix} it under {where}.")


def _check_name(table: str, name: str) -> None:
    if table in ("fluxes", "observables"):
        check_label(table, name)
    elif not re.fullmatch(NAME, name):
        raise InputError(
            f"{key_path(table, name)}: a formula could not use this name. Use letters, digits "
            "and _, and do not start with a digit."
        )
    elif name in ExperimentTable.model_fields:
        raise InputError(f"{table}.{name}: experiments use this word as a key. Rename it.")


def check_label(table: str, name: str) -> None:
    """Refuse a name that a cell of a data table could not hold as it is."""
    if not name or name != name.strip() or not name.isprintable():
        raise InputError(
            f"{key_path(table, name)}: the name is empty, has a space at one end, or holds an "
            "invisible character. Rename it."
        )


def build_network(tables: ProblemTables, symbols: Symbols) -> Network:
    """Parse the fluxes and the observables."""
    variables = frozenset([*tables.states, *tables.inputs])
    fluxes = []
    for name, flux in tables.fluxes.items():
        key = key_path("fluxes", name)
        change = parse_reaction(flux.reaction, f"{key}.reaction", tables.states, tables.inputs)
        rate = symbols.parse(flux.rate, f"{key}.rate", "parameters", "states", "inputs")
        factors = rate_factors(rate, f"{key}.rate", variables)
        if is_reversible(flux.reaction) and is_power_law(factors, variables):
            raise InputError(
                f"{key}: {quoted(flux.reaction)} runs both ways, and its rate has no backward "
                "term. Give the net rate, as in 'kf * A - kr * B', or write one flux with -> for "
                "each direction."
            )
        fluxes.append(Flux(name, change, factors))
    formulas, noise = _observable_formulas(tables, symbols)
    observables = {
        name: Observable(name, formulas[name], table.transform)
        for name, table in tables.observables.items()
    }
    for name in (*tables.states, *tables.fluxes):
        observables.setdefault(name, Observable(name, name, "linear"))
    return Network(tuple(fluxes), observables, noise, variables)


def _observable_formulas(
    tables: ProblemTables, symbols: Symbols
) -> tuple[dict[str, Expression], dict[str, Expression]]:
    """Return the declared observables' formulas and their sd's, with observables written out."""
    parsed: dict[str, Expression] = {}
    for name, table in tables.observables.items():
        key = key_path("observables", name)
        if symbols.table_of[name] != "observables":
            parsed[name] = name
        elif table.formula is None:
            raise InputError(f"{key}: 'formula' is missing. Add it, or name a state or a flux.")
        else:
            parsed[name] = symbols.parse(table.formula, key, *_KINDS)
    uses = {
        name: [used for used in names(tree) if symbols.table_of.get(used) == "observables"]
        for name, tree in parsed.items()
    }
    try:
        order = list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        raise InputError(
            f"{key_path('observables', cycle[0])}: it is defined through itself "
            f"({' uses '.join(cycle[:10])}). Write one of these in terms of states and fluxes."
        ) from None
    formulas: dict[str, Expression] = {}
    extents: dict[str, tuple[int, int]] = {}
    total = 0

    def written_out(tree: Expression, *path: str) -> tuple[Expression, tuple[int, int]]:
        nonlocal total
        size, depth = measure(tree, extents)
        total += size
        if total > MAX_OBSERVABLE_TERMS or depth > MAX_DEPTH:
            raise InputError(
                f"{key_path('observables', *path)}: written out, the observables have more than "
                f"{MAX_OBSERVABLE_TERMS:,} terms or are nested more than {MAX_DEPTH} deep. "
                "Define them directly in terms of states and fluxes."
            )
        return substitute(tree, lambda used: formulas.get(used, used)), (size, depth)

    for name in order:
        formulas[name], extents[name] = written_out(parsed[name], name)
    noise = {}
    for name, table in tables.observables.items():
        if isinstance(table.sd, str):
            tree = symbols.parse(table.sd, key_path("observables", name, "sd"), *_KINDS)
            noise[name] = written_out(tree, name, "sd")[0]
    return formulas, noise

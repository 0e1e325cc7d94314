"""Gives names other values in every experiment, as `--set` does."""

import re
from collections.abc import Mapping
from typing import Any

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted
from skerry.models.formats.toml.conditions import all_experiments
from skerry.models.formats.toml.symbols import CHANGEABLE, Symbols
from skerry.models.formats.toml.variants import Conditions
from skerry.models.formulas.expression import names


def with_values(
    document: Mapping[str, Any],
    conditions: Conditions,
    values: Mapping[str, float],
    symbols: Symbols,
) -> tuple[dict[str, Any], Conditions]:
    """Return the document, without its experiments, and all of those as conditions.

    A value replaces the default, and whatever an experiment gives the name, unless that is a
    formula of the name itself. Where the name is what an experiment changes after a steady state,
    the value takes the place of that change, and the equilibration stays as it was.
    """
    tables = {key: dict(table) if key in CHANGEABLE else table for key, table in document.items()}
    experiments = all_experiments(document, conditions)
    tables.pop("experiments", None)
    for name in values:
        if symbols.table_of.get(name) not in CHANGEABLE:
            raise unknown_setting(
                name, symbols.kind(name), symbols.nearest(name, symbols.changeable)
            )

    def replaced(table: Mapping[str, Any]) -> set[str]:
        def is_relative(name: str, value: object) -> bool:
            return isinstance(value, str) and name in names(symbols.parse_constant(value, name))

        return {name for name in values if name in table and not is_relative(name, table[name])}

    stimuli = {n: replaced(t) for n, t in experiments.items() if "steady_state" in t}
    stepped = set[str]().union(*stimuli.values())
    copies: Conditions = {}

    def changed(table: Mapping[str, Any], spared: set[str]) -> dict[str, Any]:
        """What follows a steady state inherits from it, so it keeps to the names that it has."""
        gone = replaced(table) - spared
        own = stepped & gone if "steady_state" in table else stepped - spared
        return {k: v for k, v in table.items() if k not in gone} | {
            n: values[n] for n in sorted(own)
        }

    result = {name: changed(table, set()) for name, table in experiments.items()}
    for name, spared in stimuli.items():
        if spared:
            before = experiments[name]["steady_state"]
            label = f"equilibration({before}, before {', '.join(sorted(spared))})"
            copies[label] = changed(experiments[before], spared)
            result[name]["steady_state"] = label
    for name in values.keys() - stepped:
        table = "parameters" if symbols.model else symbols.table_of[name]
        tables.setdefault(table, {})[name] = values[name]
    return tables, result | copies


def equilibrated(name: str) -> str:
    """Return the experiment of which this one is a copy from `with_values`, or else itself."""
    copy = re.fullmatch(r"equilibration\((.*), before [^()]*\)", name)
    return copy[1] if copy else name


def unknown_setting(name: str, kind: str | None, near: str | None) -> InputError:
    if kind:
        return InputError(f"{quoted(name)} is {kind}, so it cannot be set. Set what it depends on.")
    fix = f"Did you mean {quoted(near)}?" if near else "Check the name."
    return InputError(f"there is no input, state or parameter {quoted(name)} to set. {fix}")

"""Makes an experiment of each value in a data column that is named after an input.

Such a *variant* of the experiment `WT` is named `WT/dose=0.1`, or `dose=0.1` if nothing names one.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted
from skerry.models.formats.toml.experiments import MAX_EXPERIMENTS, too_many_experiments

Conditions: TypeAlias = dict[str, dict[str, Any]]
"""What each experiment changes, as its table in a problem file would say it."""


def variant_name(base: str, values: Mapping[str, float]) -> str:
    own = ",".join(f"{name}={value!r}".removesuffix(".0") for name, value in values.items())
    return "/".join(filter(None, (base, own)))


def bases(declared: Conditions) -> tuple[Conditions, set[str]]:
    """Return the experiments that stored variants were made from, and the names of the variants.

    Other data can then be read for a stored problem, in the same form as its own were.
    """
    found: Conditions = {}
    variants = set()
    for name, changes in declared.items():
        base, _, own = name.rpartition("/")
        keys = re.findall(r"([^,=]+)=", own)
        values = {key: changes[key] for key in keys if isinstance(changes.get(key), float)}
        if values and variant_name(base, values) == name:
            variants.add(name)
            found.setdefault(base, {k: v for k, v in changes.items() if k not in values})
    return {name: changes for name, changes in found.items() if name not in declared}, variants


def split_by_values(
    tables: Conditions, names: Sequence[str], experiment: Ints, values: Mapping[str, Floats]
) -> tuple[Conditions, list[str], Ints]:
    """Return the variants, their bases, and the variant of each measurement.

    `experiment` indexes `names`, and `values` are NaN where a cell leaves its input unchanged.
    """
    index = experiment
    for column in values.values():
        levels, codes = np.unique(column, return_inverse=True)
        index = np.unique(index * len(levels) + codes, return_inverse=True)[1]
    _, firsts, index = np.unique(index, return_index=True, return_inverse=True)
    if len(firsts) > MAX_EXPERIMENTS:
        raise too_many_experiments(f"{len(firsts):,}")
    counts = np.bincount(experiment[firsts])
    variants: Conditions = {}
    for row in firsts.tolist():
        base = names[experiment[row]]
        own = {n: float(column[row]) for n, column in values.items() if not np.isnan(column[row])}
        for name, value in own.items():
            if tables.get(base, {}).get(name, value) != value:
                raise InputError(
                    f"the data give {quoted(name)} the value {value:g} in experiment "
                    f"{quoted(base)}, which has its own. Remove that one, or list the column under "
                    "[columns] as ignore."
                )
        is_alone = base and counts[experiment[row]] == 1
        variants[base if is_alone else variant_name(base, own)] = tables.get(base, {}) | own
    return variants, [names[place] for place in experiment[firsts]], index


def refuse_input_course(experiment: Ints, time: Floats, values: Mapping[str, Floats]) -> None:
    """Refuse values of which no two share a time, as with an input that was logged."""
    for name, column in values.items():
        rows = np.flatnonzero(~np.isnan(column))
        rows = rows[np.lexsort((time[rows], experiment[rows]))]
        before, after = rows[:-1], rows[1:]
        differs = (experiment[after] == experiment[before]) & (column[after] != column[before])
        meets = differs & (time[after] == time[before])
        if len(np.setdiff1d(experiment[after][differs], experiment[after][meets])):
            raise InputError(
                f"in the data, {quoted(name)} has other values at other times, and never two at "
                "one time. If it changes as the experiment runs, give it a schedule, and list the "
                "column under [columns] as ignore. If each value is an experiment, name those in a "
                "column 'experiment'."
            )

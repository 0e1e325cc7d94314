"""Find a steady state, and analyse it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from skerry.cluster.workers.blas import one_thread
from skerry.console.wording import aligned, printable
from skerry.loading import Location
from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted, suggestion
from skerry.models.objectives.ode import system_of
from skerry.models.sensitivity.steady_state import Steady, steady_state
from skerry.parameters import Parameters, Source, located, problem_at
from skerry.table_file import check_destination, new_file, write_table

_SHOWN = 30  # states, fluxes or observables
_LARGEST = 10


@dataclass(frozen=True, eq=False, repr=False)
class SteadyState:
    """A steady state and its analysis. It prints as a summary.

    `gains[Y][P]` is d ln Y / d ln P, for each state, flux and observable Y, and each input and
    parameter P that the model uses. `control[Y][V]` is the control coefficient of the flux V.
    Both are NaN where Y is 0, and where the steady state is not isolated.
    """

    experiment: str
    states: dict[str, float]
    fluxes: dict[str, float]
    observables: dict[str, float]
    notes: tuple[str, ...]
    _found: Steady

    @property
    def eigenvalues(self) -> NDArray[np.complex128]:
        """Those of the Jacobian, without conserved totals' zeros; the largest real part first."""
        return self._found.eigenvalues

    @property
    def stable(self) -> bool:
        return self._found.stable

    @property
    def reached(self) -> bool:
        """Whether the experiment's initial values lead here."""
        return self._found.unreached is None

    @cached_property
    def gains(self) -> dict[str, dict[str, float]]:
        return self._named(self._found.gains, self._found.causes)

    @cached_property
    def control(self) -> dict[str, dict[str, float]]:
        return self._named(self._found.control, tuple(self.fluxes))

    def to_json(self) -> str:
        """Return it all, with null for NaN."""

        def valid(table: Floats) -> NDArray[Any]:
            return np.where(np.isfinite(table), table, np.array(None))

        values = dict(zip(self._found.outputs, valid(self._found.values), strict=True))
        fields = {
            "format": 1,
            "experiment": self.experiment,
            **{kind: {name: values[name] for name in own} for kind, own in self._values().items()},
            "stable": self.stable,
            "reached": self.reached,
            "eigenvalues": [[each.real, each.imag] for each in self.eigenvalues.tolist()],
            "gains": self._named(valid(self._found.gains), self._found.causes),
            "control": self._named(valid(self._found.control), tuple(self.fluxes)),
            "notes": self.notes,
        }
        return json.dumps(fields, allow_nan=False)

    def to_table(self) -> pa.Table:
        """Return it all in long form, with the columns `quantity`, `name`, `by` and `value`."""
        found, modes = self._found, [str(n + 1) for n in range(len(self.eigenvalues))]
        parts = np.column_stack([self.eigenvalues.real, self.eigenvalues.imag])
        blocks = [
            *(
                (quantity, list(own), [""], np.array(list(own.values()), float))
                for quantity, own in zip(
                    ("state", "flux", "observable"), self._values().values(), strict=True
                )
            ),
            ("eigenvalue", modes, ["real", "imaginary"], parts),
            ("gain", found.outputs, found.causes, found.gains),
            ("control", found.outputs, list(self.fluxes), found.control),
        ]
        return pa.concat_tables(
            pa.table(
                {
                    "quantity": pa.repeat(quantity, values.size),
                    "name": pa.array(names, pa.string()).take(
                        np.arange(len(names)).repeat(len(by))
                    ),
                    "by": pa.array(by, pa.string()).take(np.tile(np.arange(len(by)), len(names))),
                    "value": pa.array(values.ravel(), from_pandas=True),
                }
            )
            for quantity, names, by, values in blocks
        )

    def __repr__(self) -> str:
        lines = [f"Steady state of {quoted(self.experiment)}: {self._found.stability}", *self.notes]
        for kind, own in self._values().items():
            rows = [(f"  {name}", f"{value:.6g}") for name, value in list(own.items())[:_SHOWN]]
            more = [f"  and {len(own) - _SHOWN:,} more"] * (len(own) > _SHOWN)
            lines += ["", kind.capitalize(), *aligned(rows), *more] if own else []
        for title, largest in self._found.largest(_LARGEST).items():
            gains = [(f"  {y}", f"by {p}", f"{gain:+.4g}") for y, p, gain in largest]
            lines += ["", title, *aligned(gains)]
        return printable("\n".join(lines))

    def _values(self) -> dict[str, dict[str, float]]:
        return {"states": self.states, "fluxes": self.fluxes, "observables": self.observables}

    def _named(self, table: NDArray[Any], columns: tuple[str, ...]) -> dict[str, dict[str, Any]]:
        rows = zip(self._found.outputs, table.tolist(), strict=True)
        return {name: dict(zip(columns, row, strict=True)) for name, row in rows}


def steady(
    source: Source,
    parameters: Parameters | None = None,
    *,
    experiment: str | None = None,
    set: Mapping[str, float] | None = None,
    out: Location | None = None,
) -> SteadyState:
    """Return the steady state of an experiment, by default the first, with its stability and gains.

    `source`, `parameters` and `set` are as in `simulate`. If the initial values lead to no steady
    state, one that Newton's method finds is given, which may be unstable. Failing that too, this
    raises `SimulationError`. `out` names a new .csv, .tsv, .parquet or .json file to write.
    """
    path = None if out is None else Path(out)
    if path:
        check_destination(path, ".json")
    problem, x, is_chosen = located(source, parameters)
    problem, x = problem_at(problem, x, set, needs_data=False)
    study, names = problem.study, problem.experiment_names
    if not study.states:
        raise InputError(f"{study.source}: the model has no states, and so no steady state.")
    if experiment is not None and experiment not in names:
        near = suggestion(str(experiment), names)
        raise InputError(f"{study.source}: there is no experiment {quoted(experiment)}.{near}")
    place = 0 if experiment is None else names.index(experiment)
    with one_thread():
        found = steady_state(study, system_of(study), x, place)
    notes = {
        f"The initial values do not lead here: from them, {found.unreached}.": found.unreached,
        "The Jacobian is singular here, so there are no gains.": not found.isolated,
        "Estimated parameters are at their start values, or else the middle of their bounds.": (
            len(x) and not is_chosen
        ),
        f"This is the first of {len(names):,} experiments.": experiment is None and len(names) > 1,
    }
    values = list(zip(found.outputs, found.values.tolist(), strict=True))
    first, second = len(study.states), len(study.states) + len(study.fluxes)
    result = SteadyState(
        names[place],
        dict(values[:first]),
        dict(values[first:second]),
        dict(values[second:]),
        tuple(text for text, applies in notes.items() if applies),
        found,
    )
    if path and path.suffix.lower() == ".json":
        with new_file(path) as file:
            file.write(result.to_json().encode() + b"\n")
    elif path:
        write_table(result.to_table(), path)
    return result

"""Writes a problem file as a PEtab problem.

Version 1 is read by more tools, and keeps log scales, so it is chosen wherever it says enough.
"""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted
from skerry.models.export.notation import infix
from skerry.models.export.sbml import sbml
from skerry.models.export.translation import ExportedStudy, Period
from skerry.models.formats.toml.noise_and_priors import RELATIVE_BOUNDS
from skerry.models.formulas.expression import Apply, Expression
from skerry.models.formulas.parser import joined
from skerry.models.study.description import Study
from skerry.models.study.unstated_noise import RELATIVE_SD, unstated

Row = dict[str, object]

_INDEX = {
    1: """\
format_version: 1
parameter_file: parameters.tsv
problems:
  - sbml_files: [model.xml]
    condition_files: [conditions.tsv]
    observable_files: [observables.tsv]
    measurement_files: [measurements.tsv]
""",
    2: """\
format_version: 2.0.0
model_files:
  model: {location: model.xml, language: sbml}
parameter_files: [parameters.tsv]
condition_files: [conditions.tsv]
experiment_files: [experiments.tsv]
observable_files: [observables.tsv]
measurement_files: [measurements.tsv]
""",
}
_SCALES = {"linear": "lin", "log": "log", "log10": "log10"}
_PARAMETER_COLUMNS = (
    "parameterId",
    "parameterScale",
    "lowerBound",
    "upperBound",
    "nominalValue",
    "estimate",
)


def petab_files(study: Study, x: Floats, scale: float | None = None) -> dict[str, bytes]:
    """Return the files of a PEtab problem with the same likelihood, and `x` as nominal values.

    A `scale` is the nominal value of one more parameter, which multiplies each unstated sd.
    """
    _refuse_censoring(study)
    writer = _Writer(study, x, scale)
    model = writer.model
    files = {"problem.yaml": _INDEX[writer.version].encode(), "parameters.tsv": writer.parameters()}
    places, tables = writer.conditions() if writer.version == 1 else writer.experiments()
    files |= tables | writer.measurements(places)
    files["model.xml"] = sbml(model, model.shared, {}, ())
    # An apostrophe keeps a spreadsheet from taking a name such as "+Epo" for a formula.
    renamed: list[Row] = [
        {"id": id, "name": "'" * name.startswith(("=", "+", "-", "@")) + name}
        for id, name in model.ids.names.items()
        if id != name
    ]
    return files | ({"names.tsv": tsv(renamed)} if renamed else {})


def parameter_table(study: Study, x: Floats, scale: float | None = None) -> bytes:
    """Return the parameter table of `petab_files`."""
    return _Writer(study, x, scale).parameters()


def tsv(rows: Sequence[Mapping[str, object]], columns: Iterable[str] = ()) -> bytes:
    """Return a table with the given columns, and then those that any row has."""
    text = io.StringIO()
    header = dict.fromkeys([*columns, *(column for row in rows for column in row)])
    writer = csv.DictWriter(text, header, delimiter="\t", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def _refuse_censoring(study: Study) -> None:
    if study.likelihood is None or not study.likelihood.censored.any():
        return
    data, row = study.measurements, np.flatnonzero(study.likelihood.censored)[0]
    raise InputError(
        f"{study.source}: PEtab cannot express censored values, such as that of "
        f"{quoted(study.observables[data.observable[row]].name)} at time {data.time[row]:g} in "
        f"experiment {quoted(study.experiments[data.experiment[row]].name)}. Remove them from the "
        "data, or export the model alone to an .xml file."
    )


class _Writer:
    def __init__(self, study: Study, x: Floats, scale: float | None) -> None:
        self.study, self.x, self.scale = study, x, scale
        measured = np.flatnonzero(np.bincount(study.measurements.experiment))
        self.model = ExportedStudy(study, [study.experiments[place] for place in measured], x)
        self.scaled = unstated(study) & (scale is not None)
        self.scale_id = "" if scale is None else self.model.ids.new(RELATIVE_SD, "estimate")
        self.priors = {p.parameter: p for p in study.likelihood.priors} if study.likelihood else {}
        periods = [period for course in self.model.courses.values() for period in course]
        # Version 1 has no formulas in conditions, and its tools disagree on truncating priors.
        simple = not self.priors and all(
            period.time <= 0 and not any(isinstance(v, Apply) for v in period.assign.values())
            for period in periods
        )
        self.version = 1 if simple else 2

    def parameters(self) -> bytes:
        box, rows = self.study.box, list[Row]()
        estimate = 1 if self.version == 1 else "true"
        for place, name in enumerate(box.names):
            cells = (
                self.model.estimated[name],
                "log10" if box.log[place] else "lin",
                *(float(numbers[place]) for numbers in (box.lower, box.upper, self.x)),
                estimate,
            )
            rows.append(dict(zip(_PARAMETER_COLUMNS, cells, strict=True)))
            if prior := self.priors.get(name):
                rows[-1]["priorDistribution"] = prior.distribution
                rows[-1]["priorParameters"] = ";".join(map(repr, prior.arguments))
        if self.scale is not None:
            bounds = min(RELATIVE_BOUNDS[0], self.scale), max(RELATIVE_BOUNDS[1], self.scale)
            cells = (self.scale_id, "log10", *bounds, self.scale, estimate)
            rows.append(dict(zip(_PARAMETER_COLUMNS, cells, strict=True)))
        return tsv(rows, _PARAMETER_COLUMNS)

    def conditions(self) -> tuple[dict[str, Row], dict[str, bytes]]:
        """Return the cells that place a measurement in each experiment, and version 1's table."""
        rows: dict[object, Row] = {}

        def condition(period: Period) -> object:
            cells = {target: infix(value) for target, value in period.assign.items()}
            key = (period.experiment, *sorted(cells.items()))
            if key not in rows:
                rows[key] = {"conditionId": self.model.ids.new(period.experiment, "condition")}
                rows[key].update(cells)
            return rows[key]["conditionId"]

        places: dict[str, Row] = {}
        for name, (*before, own) in self.model.courses.items():
            places[name] = {"preequilibrationConditionId": condition(before[0])} if before else {}
            places[name]["simulationConditionId"] = condition(own)
        return places, {"conditions.tsv": tsv(list(rows.values()))}

    def experiments(self) -> tuple[dict[str, Row], dict[str, bytes]]:
        """Return the same for version 2, which has two tables."""
        ids, periods, changes = self.model.ids, list[Row](), list[Row]()
        places: dict[str, Row] = {}
        for name, course in self.model.courses.items():
            places[name] = {"experimentId": ids.new(name, "experiment")}
            for period in course:
                label = f"{name} at {period.time:g}" if period.time >= 0 else f"before {name}"
                condition = ids.new(label, "condition") if period.assign else ""
                periods.append(places[name] | {"time": period.time, "conditionId": condition})
                changes += [
                    {"conditionId": condition, "targetId": target, "targetValue": infix(value)}
                    for target, value in period.assign.items()
                ]
        return places, {
            "experiments.tsv": tsv(periods),
            "conditions.tsv": tsv(changes, ("conditionId", "targetId", "targetValue")),
        }

    def measurements(self, places: Mapping[str, Row]) -> dict[str, bytes]:
        """An observable becomes two where only some of its rows use its noise formula."""
        study, data = self.study, self.study.measurements
        noise = study.likelihood.noise if study.likelihood else np.full(len(data.value), -1)
        kinds = 2 * data.observable + ((noise >= 0) | self.scaled)
        observables, rows = [], list[Row]()
        for kind in np.unique(kinds):
            members = np.flatnonzero(kinds == kind)
            observable, widths = self._observable(members, int(noise[members[0]]))
            observables.append(observable)
            for row, width in zip(members.tolist(), widths, strict=True):
                rows.append(
                    {"observableId": observable["observableId"]}
                    | places[study.experiments[data.experiment[row]].name]
                    | {"time": float(data.time[row]), "measurement": float(data.value[row])}
                    | ({} if width is None else {"noiseParameters": width})
                )
        return {"observables.tsv": tsv(observables), "measurements.tsv": tsv(rows)}

    def _observable(self, rows: Ints, noise: int) -> tuple[Row, Sequence[float | None]]:
        """Return the observable of these measurements, and the placeholder's value in each."""
        study, likelihood = self.study, self.study.likelihood
        observable = study.observables[study.measurements.observable[rows[0]]]
        id = self.model.ids.new(observable.name, "observable")
        sd = study.measurements.sd[rows]
        if self.version == 2 and observable.transform == "log10":
            sd = sd * math.log(10)  # version 2 has only natural logarithms
        placeholder = f"noiseParameter1_{id}" if (sd != sd[0]).any() else None
        factors: list[Expression] = [placeholder or float(sd[0])]
        if likelihood and noise >= 0:
            formula = self.model.formula(likelihood.formulas[noise])
            factors = [formula] if factors == [1.0] else [*factors, formula]
        factors += [self.scale_id] * int(self.scaled[rows[0]])
        shape = "laplace" if likelihood and likelihood.laplace[rows[0]] else "normal"
        row: Row = {
            "observableId": id,
            "observableFormula": infix(self.model.formula(observable.formula)),
            "noiseFormula": infix(joined("*", factors)),
        }
        if self.version == 1:
            row["observableTransformation"] = _SCALES[observable.transform]
            row["noiseDistribution"] = shape
        else:
            row["noiseDistribution"] = shape if observable.transform == "linear" else f"log-{shape}"
            row["noisePlaceholders"] = placeholder
        return row, sd.tolist() if placeholder else [None] * len(rows)

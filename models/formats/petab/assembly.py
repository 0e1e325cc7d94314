"""Puts a PEtab problem's model and tables together as a study."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from skerry.models.core.errors import InputError, within
from skerry.models.core.wording import listed, quoted
from skerry.models.formats.petab.designs import Design, read_designs, with_values
from skerry.models.formats.petab.experiments import Protocol
from skerry.models.formats.petab.manifest import Manifest
from skerry.models.formats.petab.measurements import (
    FilledObservable,
    Template,
    measurement_rows,
    observable_rows,
    read_readings,
    read_templates,
)
from skerry.models.formats.petab.parameters import read_parameters
from skerry.models.formats.petab.rows import Row, unused_columns
from skerry.models.formats.petab.scope import Scope
from skerry.models.formats.sbml.model import SbmlModel
from skerry.models.formats.sbml.rate_laws import (
    drains_no_empty_state,
    has_fractional_orders,
    never_negative,
)
from skerry.models.formats.sbml.reading import read_model
from skerry.models.formats.sbml.unused import without_unused_species
from skerry.models.formulas.algebra import Expansion, rewrite, symbols
from skerry.models.formulas.expression import TIME, Expression
from skerry.models.study.description import Likelihood, Measurements, Observable, Origin, Study
from skerry.models.study.mentions import settings

_IDLE = "constant()"


def assemble(
    manifest: Manifest,
    source: str,
    stored_as: str,
    values: Mapping[str, float],
    format_1: bool = False,
) -> Study:
    """Build the study. `stored_as` names the YAML file among the files that it keeps.

    The fingerprints of `format_1` are of a study with fewer power laws, whose equilibrations take
    their initial values at their experiments' starts.
    """
    model = read_model(manifest.model)
    parameters = read_parameters(manifest)
    scope = Scope(manifest, model, parameters.rows)
    if not (rows := measurement_rows(manifest)):
        raise InputError(f"{manifest.tables['measurement'][0].name}: there are no measurements.")
    chosen = read_designs(manifest, scope, rows)
    observed = observable_rows(manifest)
    templates = read_templates(observed, scope, manifest.version)
    readings = read_readings(rows, templates, scope)
    scope.check_targets()
    fixed = dict(parameters.fixed)
    if values:
        with within(source):
            ids = {scope.settable(name): value for name, value in values.items()}
        chosen, defaults = with_values(chosen, ids)
        fixed |= {scope.parameters[n]: v for n, v in defaults.items() if n in scope.parameters}
        own = {name: value for name, value in defaults.items() if name in model.initial}
        model = replace(model, initial={**model.initial, **own})
    model, left_out = without_unused_species(model, scope.named())
    notes = unused_columns(rows, observed.values(), parameters.rows.values())
    notes += _passed_over(manifest, model, scope, left_out, rows)
    measured = {design.name: design for design in chosen}
    designs = measured | {each.name: each for d in measured.values() if (each := d.equilibration)}
    table = {meant: fixed.get(name, name) for meant, name in scope.parameters.items()}

    late = {each.name for d in chosen if (each := d.equilibration) and each.periods[0].time}
    from_zero = set[str]() if format_1 else late
    with within(source):
        protocol = Protocol(model, list(designs.values()), table, manifest.version, from_zero)
        equations = protocol.equations
        fluxes, events = tuple(equations.fluxes(format_1)), tuple(equations.events())
        states = tuple(equations.state_of.values())
        curves = _Curves(templates, readings, chosen, equations.expand)
        variables = {TIME, *states, *protocol.inputs}
        shown = _shown(model, {*states, *(flux.name for flux in fluxes)}, equations.expand)
        observables = (*curves.observables(variables), *shown)
        used = symbols(
            *(flux.rate for flux in fluxes),
            *(part for event in events for part in event.formulas()),
            *(each.formula for each in observables),
            *curves.formulas,
        )
        wanted = [name for name in used if name not in variables]
        experiments = tuple(
            protocol.experiment(design, {n: curves.meaning(n, name) for n in wanted})
            for name, design in designs.items()
        )

    if not states:  # the integrator needs one
        states = (_IDLE,)
        experiments = tuple(replace(each, initial={_IDLE: 1.0}) for each in experiments)
    columns = _columns(rows, chosen, readings, list(designs), [o.name for o in observables], curves)
    order = np.lexsort(columns[::-1])
    experiment, observable, time, value, sd, mean, noise, laplace = (c[order] for c in columns)
    differs = not format_1 and (late or fluxes != tuple(equations.fluxes(format_1=True)))
    described = assemble(manifest, source, stored_as, values, format_1=True) if differs else None
    study = Study(
        source=source,
        states=states,
        inputs=protocol.inputs,
        fluxes=fluxes,
        observables=observables,
        experiments=experiments,
        box=parameters.box,
        measurements=Measurements(experiment, observable, time, value, sd, sd_given=True),
        document={},
        events=events,
        likelihood=Likelihood(
            tuple(curves.formulas), mean, noise, laplace, np.zeros_like(mean), parameters.priors
        ),
        petab=Origin(manifest.stored(stored_as), order, parameters.notes, fixed, described),
        notes=tuple(notes),
    )
    return replace(
        study, signed=not (has_fractional_orders(fluxes, states) and _stays_positive(study))
    )


def _passed_over(
    manifest: Manifest, model: SbmlModel, scope: Scope, species: list[str], rows: Sequence[Row]
) -> Iterator[str]:
    """Yield a sentence for each part of the problem that is valid, and has no effect."""
    if species:
        yield f"Species that have no value and no effect are left out: {listed(species)}."
    if model.constraints:
        yield "The model's constraints change no equation, and are not checked."
    if idle := scope.idle_parameters():
        yield f"Neither the model nor a table uses the parameters {listed(idle)}."
    if manifest.tables.get("experiment") and not any(r.text("experimentId") for r in rows):
        yield "No measurement has an experimentId, so no condition is applied."


class _Curves:
    """The observables as symbols, and the formulas of their measurements."""

    def __init__(
        self,
        templates: Mapping[str, Template],
        readings: Sequence[FilledObservable],
        designs: Sequence[Design],
        expand: Expansion,
    ) -> None:
        self._templates, self._expand = templates, expand
        self._first: dict[Template, dict[str, FilledObservable]] = defaultdict(
            dict
        )  # by experiment
        for reading, design in zip(readings, designs, strict=True):
            self._first[reading.template].setdefault(design.name, reading)
        means = {reading: expand(reading.mean) for reading in dict.fromkeys(readings)}
        self._common: dict[Template, Expression | None] = {}
        for reading, mean in means.items():
            if self._common.setdefault(reading.template, mean) != mean:
                self._common[reading.template] = None
        self.formulas: dict[Expression, int] = {}
        self.terms: dict[FilledObservable, tuple[float, int, int]] = {}
        """The sd, and the indices of the mean and the noise."""
        for reading, mean in means.items():
            own = -1 if self._common[reading.template] is not None else self._index(mean)
            noise = expand(reading.noise)
            self.terms[reading] = (
                (noise, own, -1) if isinstance(noise, float) else (1.0, own, self._index(noise))
            )
        self._placeholders: dict[str, tuple[Template, str]] = {}

    def observables(self, variables: set[str]) -> Iterator[Observable]:
        """Yield the observables. A placeholder that differs between rows becomes a symbol."""
        for name, template in self._templates.items():
            formula = self._common.get(template)
            if formula is None and template in self._first:
                formula = self._general(template, variables)
            elif formula is None and not template.placeholders[0]:
                formula = self._expand(template.mean)
            if formula is not None:
                yield Observable(name, formula, template.transform)

    def meaning(self, symbol: str, experiment: str) -> Expression:
        """Return a parameter symbol in terms of ids. A placeholder's is that of its first row."""
        if symbol not in self._placeholders:
            return symbol
        template, name = self._placeholders[symbol]
        first = self._first[template]
        return self._expand(first.get(experiment, next(iter(first.values()))).overrides[name])

    def _general(self, template: Template, variables: set[str]) -> Expression:
        readings = list(self._first[template].values())

        def meaning(name: str) -> Expression:
            if name not in template.placeholders[0]:
                return self._expand(name)
            given = [self._expand(reading.overrides[name]) for reading in readings]
            if len(set(given)) == 1 or not variables.isdisjoint(symbols(*given)):
                return given[0]
            self._placeholders[symbol := f"{template.name}({name})"] = template, name
            return symbol

        return rewrite(template.mean, meaning)

    def _index(self, formula: Expression) -> int:
        return self.formulas.setdefault(formula, len(self.formulas))


def _shown(model: SbmlModel, named: set[str], expand: Expansion) -> Iterator[Observable]:
    """Yield the ids that a simulation shows although they are neither states nor fluxes."""
    events = (name for event in model.events for name in event.assign)
    for name in dict.fromkeys([*model.species, *model.rates, *events, *model.formulas]):
        if name not in named:
            yield Observable(name, expand(name), "linear")


def _columns(
    rows: Sequence[Row],
    designs: Sequence[Design],
    readings: Sequence[FilledObservable],
    experiments: Sequence[str],
    observables: Sequence[str],
    curves: _Curves,
) -> list[np.ndarray]:
    experiment, observable = (
        {n: i for i, n in enumerate(each)} for each in (experiments, observables)
    )
    entries = []
    for row, design, reading in zip(rows, designs, readings, strict=True):
        time, start, template = row.number("time"), design.periods[0].time, reading.template
        if not time >= start:
            raise row.error(
                "time", f"give a time from the experiment's start at {start:g}, or inf."
            )
        sd, mean, noise = curves.terms[reading]
        if not 0 < sd < math.inf:
            raise row.error(
                "noiseParameters",
                f"the noise of {quoted(template.name)} is {sd:g}. Make it positive.",
            )
        place = experiment[design.name], observable[template.name]
        entries.append((*place, time, row.number("measurement"), sd, mean, noise, template.laplace))
    return [np.array(column) for column in zip(*entries, strict=True)]


def _stays_positive(study: Study) -> bool:
    """Say whether no state can become negative, whatever the parameters."""
    states = set(study.states)
    positive = {n for n, low in zip(study.box.names, study.box.lower, strict=True) if low >= 0}
    doubtful = {
        name
        for experiment in study.experiments
        for name, value in ((TIME, experiment.start), *settings([experiment]))
        if not never_negative(value, (positive | states).__contains__)
    }

    def known(name: str) -> bool:
        return name not in doubtful

    return (
        doubtful.isdisjoint(states)
        and all(never_negative(v, known) for event in study.events for v in event.assign.values())
        and all(drains_no_empty_state(flux, known) for flux in study.fluxes)
    )

"""Writes small SBML models and PEtab problems."""

import re

import libsbml
import numpy as np
import yaml

import skerry


def _math(element, text):
    element.setMath(libsbml.parseL3Formula(str(text)))
    return element


def sbml(
    *, compartments=None, species=(), parameters=(), reactions=(), rules=(), rates=(),
    initial=(), functions=(), events=(), edit=None, level=(3, 2),
):  # fmt: skip
    """Return a model's text.

    A species is (compartment, value, flags), where the flags are any of "amount" (the value is
    one), "only" (the id stands for an amount) and "boundary". A reaction is ("2 A -> B", rate),
    and an event is (trigger, assignments). `edit` changes libsbml's model last.
    """
    document = libsbml.SBMLDocument(*level)
    model = document.createModel()
    for name, size in (compartments or {"cell": 1}).items():
        each = model.createCompartment()
        each.setId(name), each.setSize(size), each.setConstant(False)
    for name, given in dict(species).items():
        home, value, *flags = given if isinstance(given, tuple) else ("cell", given)
        each = model.createSpecies()
        each.setId(name), each.setCompartment(home), each.setConstant(False)
        each.setHasOnlySubstanceUnits("only" in flags)
        each.setBoundaryCondition("boundary" in flags)
        (each.setInitialAmount if "amount" in flags else each.setInitialConcentration)(value)
    for name, value in dict(parameters).items():
        each = model.createParameter()
        each.setId(name), each.setConstant(False)
        if value is not None:
            each.setValue(value)
    for name, (equation, rate) in dict(reactions).items():
        each = model.createReaction()
        each.setId(name), each.setReversible(False), each.setFast(False)
        sides = equation.split("->")
        for side, create in zip(sides, (each.createReactant, each.createProduct), strict=True):
            for count, made in re.findall(r"([\d.]*) *([A-Za-z]\w*)", side):
                part = create()
                part.setSpecies(made), part.setStoichiometry(float(count or 1))
                part.setConstant(True)
        _math(each.createKineticLaw(), rate)
    for name, text in dict(functions).items():
        _math(model.createFunctionDefinition(), text).setId(name)
    for name, text in dict(rules).items():
        _math(model.createAssignmentRule(), text).setVariable(name)
    for name, text in dict(rates).items():
        _math(model.createRateRule(), text).setVariable(name)
    for name, text in dict(initial).items():
        _math(model.createInitialAssignment(), text).setSymbol(name)
    for name, (trigger, assign) in dict(events).items():
        each = model.createEvent()
        each.setId(name), each.setUseValuesFromTriggerTime(True)
        condition = _math(each.createTrigger(), trigger)
        condition.setInitialValue(True), condition.setPersistent(True)
        for target, text in assign.items():
            _math(each.createEventAssignment(), text).setVariable(target)
    if edit:
        edit(model)
    return libsbml.writeSBMLToString(document)


DECAY = sbml(species={"A": 2}, parameters={"k": 0.5}, reactions={"loss": ("A ->", "k * A")})
TABLES = {
    1: {
        "parameter": "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate\n"
        "k|log10|0.01|10|0.5|1",
        "condition": "conditionId\nc",
        "observable": "observableId|observableFormula|noiseFormula\ny|A|1",
        "measurement": "observableId|simulationConditionId|time|measurement\ny|c|1|1",
    },
    2: {
        "parameter": "parameterId|lowerBound|upperBound|nominalValue|estimate\nk|0.01|10|0.5|true",
        "observable": "observableId|observableFormula|noiseFormula\ny|A|1",
        "measurement": "observableId|time|measurement\ny|1|1",
    },
}


def write(folder, version=2, model=DECAY, **tables):
    """Write a problem whose tables have | between cells, and return its YAML file."""
    (folder / "model.xml").write_text(model)
    lists = {}
    for kind, text in (TABLES[version] | tables).items():
        lines = [line.strip() for line in text.strip().splitlines()]
        (folder / f"{kind}s.tsv").write_text("\n".join(lines).replace("|", "\t") + "\n")
        lists[f"{kind}_files"] = [f"{kind}s.tsv"]
    if version == 1:
        head = {"format_version": 1, "parameter_file": lists.pop("parameter_files")[0]}
        document = head | {"problems": [{"sbml_files": ["model.xml"], **lists}]}
    else:
        models = {"m": {"language": "sbml", "location": "model.xml"}}
        document = {"format_version": "2.0.0", "model_files": models, **lists}
    (folder / "problem.yaml").write_text(yaml.safe_dump(document))
    return folder / "problem.yaml"


def load_model(folder, model):
    """Load a model as a problem that adds nothing to it."""
    observable = "observableId|observableFormula|noiseFormula\ny|time|1"
    return skerry.load(
        write(folder, 2, model, parameter="parameterId|estimate", observable=observable)
    )


def courses(problem, times, experiment=None):
    """Return each name's simulated values."""
    table = skerry.simulate(problem, times=times).to_pydict()
    chosen = np.array([experiment in (None, each) for each in table["experiment"]])
    names, values = np.array(table["observable"]), np.array(table["value"])
    return {name: values[chosen & (names == name)] for name in set(table["observable"])}

"""Leaves out the species that have no value and that nothing depends on."""

from collections.abc import Collection
from dataclasses import replace

from skerry.models.formats.sbml.model import SbmlModel
from skerry.models.formulas.algebra import symbols


def without_unused_species(model: SbmlModel, named: Collection[str]) -> tuple[SbmlModel, list[str]]:
    """Return the rest of the model, and those left out. `named` holds the ids used outside it.

    SBML lets a species go without a value. One that reactions only make or use up has no effect.
    """
    blank = [name for name in model.species if model.initial.get(name, 0.0) is None]
    if not blank:
        return model, []
    read = symbols(
        *(value for value in model.initial.values() if value is not None),
        *model.formulas.values(),
        *model.rates.values(),
        *(count for reaction in model.reactions for count in reaction.stoichiometry.values()),
        *(part for event in model.events for part in event.formulas()),
    )
    needed = {*named, *read, *model.rates, *(name for each in model.events for name in each.assign)}
    gone = dict.fromkeys(name for name in blank if name not in needed)
    reactions = tuple(
        replace(each, stoichiometry={n: c for n, c in each.stoichiometry.items() if n not in gone})
        for each in model.reactions
    )
    initial = {name: value for name, value in model.initial.items() if name not in gone}
    species = {name: value for name, value in model.species.items() if name not in gone}
    return replace(model, initial=initial, species=species, reactions=reactions), list(gone)

"""Reads a stored PEtab problem again, for what a study has written out: the model's own ids."""

from collections.abc import Mapping
from contextlib import suppress

from skerry.models.core.errors import InputError
from skerry.models.core.files import File
from skerry.models.formats.petab.designs import Design, read_designs
from skerry.models.formats.petab.experiments import Protocol
from skerry.models.formats.petab.loading import PETAB_FILE
from skerry.models.formats.petab.manifest import Manifest, read_manifest
from skerry.models.formats.petab.measurements import measurement_rows
from skerry.models.formats.petab.parameters import read_parameters
from skerry.models.formats.petab.scope import Scope
from skerry.models.formats.sbml.reading import read_model
from skerry.models.formats.sbml.unused import without_unused_species
from skerry.models.formulas.expression import Expression


def stored_manifest(files: Mapping[str, bytes]) -> Manifest:
    return read_manifest(File(PETAB_FILE, files[PETAB_FILE]), lambda name: File(name, files[name]))


class StoredProblem:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.manifest = manifest = stored_manifest(files)
        self.model, parameters = read_model(manifest.model), read_parameters(manifest)
        self._scope = Scope(manifest, self.model, parameters.rows)
        self.table: dict[str, Expression] = {
            meant: parameters.fixed.get(name, name)
            for meant, name in self._scope.parameters.items()
        }
        """The parameter table by id: numbers, and names of estimated parameters."""

    def experiment(self, name: str) -> tuple[Design, dict[str, Expression]]:
        """Return an experiment, and the ids' values when the model starts, where they have any."""
        measured = read_designs(self.manifest, self._scope, measurement_rows(self.manifest))
        designs = [*measured, *(each.equilibration for each in measured if each.equilibration)]
        design = next(each for each in designs if each.name == name)
        late = [name] if design not in measured else []
        late += [design.equilibration.name] if design.equilibration else []
        model, _ = without_unused_species(self.model, self._scope.named())
        origin, values = (
            Protocol(model, [design], self.table, self.manifest.version, late).origin(design),
            {},
        )
        for own in model.initial:
            with suppress(InputError):
                values[own] = origin(own)
        return design, values

"""Says what the names in PEtab's tables stand for."""

from collections.abc import Collection, Mapping

from skerry.models.core.wording import closest, quoted, suggestion
from skerry.models.formats.petab.manifest import Manifest
from skerry.models.formats.petab.rows import Row, TableHeaders, by_id, read_rows, refuse_twins
from skerry.models.formats.sbml.model import SbmlModel
from skerry.models.formats.toml.changes import unknown_setting
from skerry.models.formulas.algebra import rewrite
from skerry.models.formulas.expression import TIME, Expression


class Scope:
    """The ids of the model, and those that the parameter, mapping and condition tables add."""

    def __init__(self, manifest: Manifest, model: SbmlModel, parameters: Mapping[str, Row]) -> None:
        self._model = model
        self._version, self._rows = manifest.version, parameters
        columns = TableHeaders(("petabEntityId",), ("modelEntityId", "name"))
        mapping = by_id(read_rows(manifest.tables.get("mapping", []), columns), "petabEntityId")
        self._aliases = {}
        for name, row in mapping.items():
            if (meant := row.text("modelEntityId")) and meant != name:
                if name in model:
                    raise row.error(
                        "petabEntityId", f"the model has its own {quoted(name)}. Rename it."
                    )
                if meant not in model:
                    near = suggestion(meant, model.initial)
                    raise row.error("modelEntityId", f"{quoted(meant)} is not in the model.{near}")
                self._aliases[name] = meant
        self.parameters = {self._aliases.get(name, name): name for name in parameters}
        """The parameter table's name for each id that it gives a value."""
        for meant, name in self.parameters.items():
            if meant in model.formulas:
                raise parameters[name].error(
                    "parameterId", f"the model has a formula for {quoted(name)}. Remove this row."
                )
        # Parameters of observables that only conditions set, and the cell that first does.
        self._outputs: dict[str, tuple[Row, str]] = {}
        self._used: set[str] = set()
        self._set: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return any(
            name in ids for ids in (self._model, self.parameters, self._aliases, self._outputs)
        )

    def target(self, row: Row, column: str, name: str) -> str:
        """Return the id that a condition sets."""
        name = self._aliases.get(name, name)
        if name in self._model.formulas:
            raise row.error(
                column, f"the model has a formula for {quoted(name)}, so it cannot be set."
            )
        if name in self.parameters and self._version == 1:
            raise row.error(column, f"{quoted(name)} is also in the parameter table. Keep one.")
        self._set.add(name)
        if name not in self:
            self._outputs[name] = row, column
        return name

    def settable(self, name: str) -> str:
        """Return the id to which a user gives another value."""
        meant = self._aliases.get(name, name)
        if meant not in self or meant in self._model.formulas:
            kind = "defined by a formula of the model" if meant in self else None
            raise unknown_setting(name, kind, closest(name, [*self._model.initial, *self._rows]))
        return meant

    def named(self) -> set[str]:
        """Return the ids that the tables read or set."""
        return {*self.parameters, *self._set, *(self._aliases.get(n, n) for n in self._used)}

    def idle_parameters(self) -> list[str]:
        """Return the rows of the parameter table that give a value to nothing."""
        used = {*self._used, *self._aliases, *self._model.initial}
        return [name for name in self._rows if name not in used]

    def check_targets(self) -> None:
        """Refuse values that are given to misspelt ids, once all formulas are known."""
        used = {*self._used, *self._aliases, *self._model.initial}
        refuse_twins(self._rows, used, "parameterId")
        for name, (row, column) in self._outputs.items():
            if name not in self._used:
                near = suggestion(name, self._model.initial)
                raise row.error(column, f"{quoted(name)} is not in the model.{near}")

    def formula(
        self, row: Row, column: str, text: str | None = None, local: Collection[str] = ()
    ) -> Expression:
        """Return a cell, or a part of it, as a formula of ids and the `local` names."""

        def meaning(name: str) -> Expression:
            if name in local:
                return name
            if name in self:
                self._used.add(name)
                return self._aliases.get(name, name)
            if name == "time":
                return TIME
            near = suggestion(name, [*local, *self.parameters, *self._model.initial])
            raise row.error(
                column, f"{quoted(name)} is in neither the model nor the parameter table.{near}"
            )

        return rewrite(row.formula(column, text), meaning)

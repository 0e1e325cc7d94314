"""Loads a PEtab problem, if the libraries of the extra are installed."""

import importlib.util
from collections.abc import Callable, Mapping
from dataclasses import replace

from skerry.models.core.errors import InputError
from skerry.models.core.files import File
from skerry.models.study.description import Study

PETAB_FILE = "problem.yaml"
SUFFIXES = (".yaml", ".yml")
MAX_YAML_BYTES = 200_000
MAX_FILE_BYTES = 200_000_000


def petab_study(
    file: File,
    fetch: Callable[[str], File],
    values: Mapping[str, float] | None = None,
    more: Mapping[str, list[File]] | None = None,
) -> Study:
    """Build the study of a YAML file. It reads nothing but what `fetch` gives for a name.

    `values` replace those of the model and its tables, as in `designs.with_values`. `more` has
    measurement tables to take the place of its own, and tables of other kinds to add.
    """
    for module in ("petab", "libsbml", "antlr4", "yaml"):
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f"{file.name}: reading PEtab needs the module {module}, which is not installed. "
                "Install it with: pip install 'skerry[petab]'"
            )
    from skerry.models.formats.petab.assembly import assemble
    from skerry.models.formats.petab.manifest import read_manifest

    file.check_size(MAX_YAML_BYTES)
    manifest = read_manifest(file, fetch)
    tables = dict(manifest.tables)
    for kind, own in (more or {}).items():
        tables[kind] = own if own and kind == "measurement" else [*tables[kind], *own]
    return assemble(replace(manifest, tables=tables), file.name, PETAB_FILE, values or {})

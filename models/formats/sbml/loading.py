"""Loads an SBML model, if the library of the extra is installed."""

import importlib.util
from collections.abc import Callable

from skerry.models.core.errors import InputError
from skerry.models.core.files import File
from skerry.models.formats.sbml.model import SbmlModel

SBML_SUFFIXES = (".xml", ".sbml")


def sbml_file(name: str, fetch: Callable[[str], File]) -> File:
    """Return the model that `fetch` gives for a name, with any submodels from other files."""
    file = fetch(name)
    if importlib.util.find_spec("libsbml") is None:
        raise InputError(
            f"{file.name}: reading SBML needs the module libsbml, which is not installed. "
            "Install it with: pip install 'skerry[petab]'"
        )
    from skerry.models.formats.sbml.hierarchy import self_contained

    return self_contained(file, name, fetch)


def sbml_model(file: File) -> SbmlModel:
    """Read what `sbml_file` has returned."""
    from skerry.models.formats.sbml.reading import read_model

    return read_model(file)

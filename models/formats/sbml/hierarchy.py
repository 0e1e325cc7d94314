"""Flattens a model of the package comp, which is made of submodels, with libsbml's converter."""

import posixpath
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import libsbml

from skerry.models.core.errors import InputError, within
from skerry.models.core.files import File
from skerry.models.core.wording import quoted
from skerry.models.formats.sbml.document import first_fault, parse_sbml

MAX_FILES = 200
MAX_ELEMENTS = 1_000_000  # once flattened
MAX_DEPTH = 30


def read_flat(file: File) -> Any:
    """Return libsbml's document, with any submodels written out. Their ids become `sub__id`."""
    text = file.text().lstrip()
    with within(file.name):
        document = parse_sbml(text)
        if external := _externals(document):
            raise InputError(
                f"it takes a submodel from {quoted(external[0].getSource())}, which is not among "
                "the files given. Export the model flattened."
            )
        return _flattened(document, {"": document})


def self_contained(file: File, name: str, fetch: Callable[[str], File]) -> File:
    """Return the model in one file. `fetch` gives it by `name`, and the files that it refers to."""
    if "externalModelDefinition" not in file.text():
        return file
    documents: dict[str, Any] = {}
    copies: dict[str, str] = {}

    def gather(path: str, found: File | None = None) -> str:
        """Return the name of the file's copy. libsbml is shown nothing but copies."""
        if path not in copies:
            if len(copies) == MAX_FILES:
                raise InputError(f"its submodels are in more than {MAX_FILES} files. Flatten it.")
            copies[path], found = f"{len(copies)}.xml", found or fetch(path)
            with within(found.name):
                document = documents[copies[path]] = parse_sbml(found.text().lstrip())
            for each in _externals(document):
                source = re.sub("^file:(?!//)", "", each.getSource()).replace("\\", "/")
                if re.match(r"[A-Za-z][\w+.-]+:", source):
                    raise InputError(
                        f"{found.name}: the submodel {quoted(source)} is a URL, and skerry reads "
                        "only files. Download it, and give its path."
                    )
                beside = posixpath.join(posixpath.dirname(path), source)
                each.setSource(gather(posixpath.normpath(beside)))
                each.unsetMd5()
        return copies[path]

    main = documents[gather(posixpath.normpath(name), file)]
    with tempfile.TemporaryDirectory() as folder, within(file.name):
        for copy, document in documents.items():
            Path(folder, copy).write_text(libsbml.writeSBMLToString(document), "utf-8")
        main.setLocationURI(f"file:{Path(folder, '0.xml')}")
        return File(file.name, libsbml.writeSBMLToString(_flattened(main, documents)).encode())


def _externals(document: Any) -> list[Any]:
    comp = document.getPlugin("comp")
    return list(comp.getListOfExternalModelDefinitions()) if comp else []


def _flattened(document: Any, others: dict[str, Any]) -> Any:
    if document.getPlugin("comp") is None:
        return document
    _check_size(document, others)
    options = libsbml.ConversionProperties()
    options.addOption("flatten comp", True)
    options.addOption("performValidation", False)
    options.addOption("abortIfUnflattenable", "none")
    document.getErrorLog().clearLog()
    # It succeeds even where it has passed over a replacement that refers to nothing.
    has_failed = document.convert(options) != libsbml.LIBSBML_OPERATION_SUCCESS
    if (fault := first_fault(document)) or has_failed:
        fault = fault or "Check its replacements, deletions and ports."
        raise InputError(f"its submodels (package comp) cannot be flattened: {fault}")
    return document


def _check_size(main: Any, others: dict[str, Any]) -> None:
    """Refuse submodels that contain themselves, or that multiply beyond the limit."""
    sizes: dict[tuple[int, str], int] = {}

    def size(document: Any, name: str, depth: int) -> int:
        if depth > MAX_DEPTH:
            raise InputError(
                f"the submodel {quoted(name)} contains itself, or lies more than {MAX_DEPTH} deep."
            )
        if (key := (id(document), name)) not in sizes:
            comp, model = document.getPlugin("comp"), document.getModel()
            if comp and (link := comp.getExternalModelDefinition(name)):
                return size(others[link.getSource()], link.getModelRef(), depth + 1)
            if (
                name
                and name != model.getId()
                and not (model := comp and comp.getModelDefinition(name))
            ):
                raise InputError(f"the submodel {quoted(name)} has no definition. Define it.")
            parts = model.getPlugin("comp").getListOfSubmodels() if comp else ()
            inside = sum(size(document, each.getModelRef(), depth + 1) for each in parts)
            sizes[key] = 1 + model.getListOfAllElements().getSize() + inside
        return sizes[key]

    if size(main, "", 0) > MAX_ELEMENTS:
        raise InputError(f"flattened, it has more than {MAX_ELEMENTS:,} elements. Make it smaller.")

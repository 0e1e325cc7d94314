"""Write a problem or a result in the formats that other tools read."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from skerry.analysis.subject import displacement
from skerry.loading import Location
from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted, suggestion
from skerry.models.export.petab import parameter_table, petab_files
from skerry.models.export.sbml import experiment_sbml
from skerry.models.formats.problem_file import require_data
from skerry.models.problem import Problem
from skerry.models.study.description import Experiment, Study
from skerry.models.study.unstated_noise import likeliest_noise, unstated, with_sd
from skerry.parameters import Parameters, Source, located

_SBML = (".xml", ".sbml")
_MISLEADING = (".yaml", ".yml", ".csv", ".xlsx", ".json", ".toml", ".txt", ".zip", ".omex")


def export(
    source: Source,
    out: Location,
    parameters: Parameters | None = None,
    *,
    experiment: str | None = None,
) -> Path:
    """Write a problem, or a fit's problem with its fitted values, and return the main file.

    `out` names a new .xml file for the SBML model of one `experiment`, a new .tsv file for a PEtab
    parameter table, or else a new or empty folder for a whole PEtab problem. `parameters` is as in
    `evaluate`. A problem that has an SBML model gives that model back, and needs no `experiment`.
    """
    path, suffix = Path(out), Path(out).suffix.lower()
    _check_destination(out, experiment)
    problem, x, is_chosen = located(source, parameters)
    if suffix in _SBML:
        _write({path: _model(problem, experiment, x)})
        return path
    require_data(problem.study)
    study, scale = _with_noise(problem, x, is_chosen)
    if suffix == ".tsv":
        _write({path: _table(study, x, scale)})
    elif study.petab:
        raise InputError(
            f"{study.source} is PEtab already. Name an .xml file for its model with new values, "
            "or a .tsv file for its parameter table."
        )
    else:
        files = petab_files(study, x, scale)
        _write({path / name: content for name, content in files.items()})
        return path / "problem.yaml"
    return path


def _model(problem: Problem, experiment: str | None, x: Floats) -> bytes:
    study = problem.study
    if not (study.petab or "model" in study.document):
        return experiment_sbml(problem, _chosen(study, experiment), x)
    from skerry.models.export.own_model import own_sbml  # needs the extra

    return own_sbml(problem, None if experiment is None else _chosen(study, experiment), x)


def _with_noise(problem: Problem, x: Floats, is_chosen: bool) -> tuple[Study, float | None]:
    """Give the measurements that have no sd the noise that they show at these parameters.

    A problem's start values show nothing of it. Its size is then left to be estimated, and a value
    to start that from is returned too.
    """
    study, data = problem.study, problem.study.measurements
    if problem.is_likelihood or not (rows := unstated(study)).any():
        return study, None
    residuals = displacement(problem.predict(x), data.value, study.log_bases()) / data.sd
    if not np.isfinite(residuals).all():
        return study, 1.0
    noise = likeliest_noise(study, residuals)
    if is_chosen:
        return with_sd(study, noise), None
    return study, float((noise / data.sd)[rows][0])


def _check_destination(out: Location, experiment: str | None) -> None:
    path, suffix = Path(out), Path(out).suffix.lower()
    if "://" in str(out):
        raise InputError(f"{out}: an export cannot be written to a URI. Give a local path.")
    if suffix in _MISLEADING:
        raise InputError(
            f"{path}: there is no export to {suffix}. Name an .xml file for SBML, a .tsv file for "
            "a PEtab parameter table, or a folder for a whole PEtab problem."
        )
    if experiment is not None and suffix not in _SBML:
        raise InputError(
            f"{path}: only an SBML model is of one experiment. Name an .xml file, or no experiment."
        )
    is_folder = suffix not in (*_SBML, ".tsv")
    if path.exists() and not (is_folder and path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{path} exists already. Remove it, or choose another name.")


def _table(study: Study, x: Floats, scale: float | None) -> bytes:
    if not study.petab:
        return parameter_table(study, x, scale)
    from skerry.models.export.own_table import own_table  # needs the extra

    return own_table(study.petab.files, dict(zip(study.box.names, x.tolist(), strict=True)))


def _chosen(study: Study, name: str | None) -> Experiment:
    known = {each.name: each for each in study.experiments}
    if name is None and len(known) > 1:
        raise InputError(
            f"{study.source}: an SBML model holds one experiment. Choose one of {listed(known)} "
            "with --experiment, or export all of them to a folder, as PEtab."
        )
    if name is not None and name not in known:
        raise InputError(
            f"{study.source}: unknown experiment {quoted(name)}.{suggestion(name, known)}"
        )
    return study.experiments[0] if name is None else known[name]


def _write(files: Mapping[Path, bytes]) -> None:
    """Write new files: all of them, or none."""
    made = []
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                made.append(path)
                file.write(content)
    except BaseException as error:
        for each in made:
            each.unlink()
        if isinstance(error, OSError):
            raise InputError(
                f"{path}: cannot be made ({error.strerror}). Choose another."
            ) from None
        raise

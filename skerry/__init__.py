"""Fit nonlinear biological models with island-model evolution on Ray."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skerry.analysis.running import AnalysisError as AnalysisError
    from skerry.analyzing import analyze as analyze
    from skerry.batch.submission import SlurmJob as SlurmJob
    from skerry.batch.submission import slurm as slurm
    from skerry.checking import Check as Check
    from skerry.checking import check as check
    from skerry.client.client import Client as Client
    from skerry.client.connection import ServiceError as ServiceError
    from skerry.client.run import RunError as RunError
    from skerry.cluster.search.outcome import Progress as Progress
    from skerry.evaluation import evaluate as evaluate
    from skerry.evaluation import simulate as simulate
    from skerry.exporting import export as export
    from skerry.fitting import fit as fit
    from skerry.fitting import resume as resume
    from skerry.function_fitting import curve_fit as curve_fit
    from skerry.loading import load as load
    from skerry.models.core.errors import InputError as InputError
    from skerry.models.core.errors import SimulationError as SimulationError
    from skerry.models.problem import Problem as Problem
    from skerry.one_curve import curve_problem as curve_problem
    from skerry.results.report import report as report
    from skerry.results.result import Result as Result
    from skerry.results.uncertainty import Uncertainty as Uncertainty
    from skerry.runner import FitError as FitError
    from skerry.screening.api import screen as screen
    from skerry.screening.running import ScreenError as ScreenError

__version__: str  # the release, "+" and a digest of the source

# Names are imported on first use, so that `skerry --help` and Ray workers load only what they need.
_MODULES = {
    "AnalysisError": "analysis.running",
    "Check": "checking",
    "Client": "client.client",
    "FitError": "runner",
    "InputError": "models.core.errors",
    "Problem": "models.problem",
    "Progress": "cluster.search.outcome",
    "Result": "results.result",
    "RunError": "client.run",
    "ServiceError": "client.connection",
    "ScreenError": "screening.running",
    "SimulationError": "models.core.errors",
    "SlurmJob": "batch.submission",
    "Uncertainty": "results.uncertainty",
    "analyze": "analyzing",
    "check": "checking",
    "curve_fit": "function_fitting",
    "curve_problem": "one_curve",
    "evaluate": "evaluation",
    "export": "exporting",
    "fit": "fitting",
    "load": "loading",
    "report": "results.report",
    "resume": "fitting",
    "screen": "screening.api",
    "simulate": "evaluation",
    "slurm": "batch.submission",
}
__all__ = [*_MODULES]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("skerry.cluster.version").VERSION
    if name not in _MODULES:
        raise AttributeError(f"module 'skerry' has no attribute {name!r}")
    return getattr(import_module(f"skerry.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

"""The report's section on the fitted model's steady state."""

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError, SimulationError
from skerry.models.core.wording import quoted
from skerry.models.gma.system import is_gma
from skerry.models.objectives.ode import system_of
from skerry.models.sensitivity.steady_state import steady_state
from skerry.models.study.description import Study
from skerry.reporting.page import ReportPage

_LARGEST = 100


def gains_section(page: ReportPage, study: Study, x: Floats) -> None:
    """Analyse the first experiment at rest, or else the first of a fed power-law network."""
    is_fed = any(min(flux.stoichiometry.values(), default=0) > 0 for flux in study.fluxes)
    if not study.states or not (resting := study.resting() or [0] * (is_fed and is_gma(study))):
        return
    try:
        found = steady_state(study, system_of(study), x, resting[0])
    except (InputError, SimulationError):  # it is too large, or the data need no steady state
        return
    page.section("Gains")
    page.text(
        f"The steady state of {quoted(study.experiments[resting[0]].name)} is {found.stability}",
        f"From the initial values, {found.unreached}." if found.unreached else "",
        "A gain is d ln Y / d ln P, at the best fit and without its uncertainty.",
        "Each P is shown with the Y that it moves most. `skerry steady` gives them all.",
    )
    for title, largest in found.largest(_LARGEST).items():
        outputs, causes, gains = zip(*largest, strict=True)
        rounded = np.array([f"{gain:.4g}" for gain in gains], float)
        page.table(title, {"P": causes, "Y": outputs, "Gain": rounded})

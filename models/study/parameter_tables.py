"""A study's parameters in the form that a problem file gives them."""

import copy
import math
from typing import Any

from skerry.models.study.description import Study
from skerry.models.study.overlay import Overlay


def parameter_tables(study: Study) -> dict[str, Any]:
    """Return those of its problem file, then any that only its model or its PEtab tables have."""
    found: dict[str, Any] = copy.deepcopy(dict(study.document.get("parameters", {})))
    box, first = study.box, study.experiments[0].values
    for place, name in enumerate(box.names if study.petab else ()):
        bounds, start = [float(box.lower[place]), float(box.upper[place])], float(box.start[place])
        found[name] = {"bounds": bounds, "scale": "log" if box.log[place] else "linear"}
        found[name] |= {} if math.isnan(start) else {"start": start}
    if "model" in study.document and isinstance(first, Overlay):
        own = (name for name in first.shared if name not in study.inputs and "(" not in name)
        found |= {n: v for n in own if n not in found and isinstance(v := first.shared[n], float)}
    return found

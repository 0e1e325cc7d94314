"""Settings that depend on the problem."""

from typing import Any

from skerry.islands.core.settings import SearchSettings, overlay
from skerry.islands.policy.seeding import FEW
from skerry.models.core.least_squares import as_least_squares
from skerry.models.core.objective import Objective

CIRCLE, CROWD = 16, 64  # islands
CROWD_LAG = 4  # epochs
_SLOW = 5e8  # operations to form J^T J


def resolve(settings: SearchSettings, objective: Objective) -> SearchSettings:
    """Fill in what the user left open. Workers have no say, so they cannot change a result.

    The more parameters there are, the less a generation achieves beside a step of
    Levenberg-Marquardt, and the longer a local search takes. So populations and islands shrink.
    Populations also do where each candidate is dear.
    """
    count, defaults = len(objective.box), dict[str, Any](islands=8)
    uses_lm = as_least_squares(objective) if settings.climb.method == "lm" else None
    if uses_lm and (count > FEW or uses_lm.layout.is_dear):
        size, generations = (16, 2) if count > 100 or uses_lm.layout.is_dear else (32, 5)
        # A step that takes a good part of a second needs the time of many islands.
        is_slow = count > 100 and (
            uses_lm.layout.is_dear or count**2 * uses_lm.layout.measurements > _SLOW
        )
        defaults = {
            "islands": 2 if count > 1000 else 4 if count > 500 or is_slow else 8,
            "mga": {"population": size, "initial_rounds": size // 8},
            "eadrm": {"population": size, "initial_population": 2 * size, "tournaments": 4},
            "cmaes": {"population": size},
            "de": {"population": size},
            "climb": {"interval": generations},
        }
    # Few parameters have few ways out of a local minimum, and many make each hop dear.
    defaults = overlay(defaults, {"climb": {"hops": min(count, 20) if count <= 100 else 4}})
    if uses_lm and count <= 100 and settings.preset is None:
        # Independent runs keep such islands apart, so all can afford to hear of the best minimum.
        topology = "full" if (settings.islands or 0) <= CIRCLE else "random"
        defaults["migration"] = {"topology": topology, "pass_on": True}
    if uses_lm and uses_lm.balances and settings.preset is None:
        # An epoch holds a few steps, since each pause costs a simulation of every strain.
        entries = count * uses_lm.layout.measurements
        defaults["islands"] = min(defaults["islands"], 4 if entries < 1e7 else 2)
        own = {"migration": {"interval": int(10 + entries // 4e5)}, "climb": {"hops": 1}}
        defaults = overlay(defaults, own)
    defaults["fit_noise"] = bool(uses_lm)  # which takes Levenberg-Marquardt
    given = settings.model_dump(exclude_unset=True)
    if settings.islands is None:
        given.pop("islands", None)
    # One coordinator serves all islands, so many must report less often. And one of their
    # neighbours is always late, which a longer lag hides.
    if (settings.islands or 0) > CROWD and settings.preset is None:
        interval = 5 * -(-(settings.islands or 0) // CROWD)
        defaults = overlay(defaults, {"migration": {"interval": interval, "lag": CROWD_LAG}})
    return SearchSettings.model_validate(overlay(defaults, given))


def useful_workers(settings: SearchSettings, objective: Objective) -> int:
    """Say how many workers the search can keep busy: a team for each island."""
    problem = as_least_squares(objective) if settings.climb.method == "lm" else None
    team = problem.layout.workers if problem else 1
    if problem and problem.balances:
        team = max(team, len(problem.balances.parts))
    return (resolve(settings, objective).islands or 1) * team

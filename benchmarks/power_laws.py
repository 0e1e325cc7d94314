"""Power-law models in NumPy and SciPy, which share no numerics with skerry's kernels."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.integrate import BDF, Radau, solve_ivp
from scipy.linalg import orth

from skerry.models.core.arrays import Floats


class Unsettled(Exception):
    """An integration failed, or led to no steady state."""


def matrix(rows: Sequence[Mapping[str, float]], columns: Sequence[str]) -> sparse.csr_array:
    place = {name: index for index, name in enumerate(columns)}
    built = sparse.lil_array((len(rows), len(columns)))
    for index, row in enumerate(rows):
        for name, value in row.items():
            built[index, place[name]] = value
    return built.tocsr()


@dataclass(frozen=True)
class PowerLaws:
    """Is integrated in the logarithms of its states, so they must start above 0."""

    stoichiometry: sparse.csr_array  # (states, fluxes)
    orders: sparse.csr_array  # (fluxes, states)
    constants: Floats

    def through(self, states: Floats, fluxes: Floats) -> "PowerLaws":
        """Return the model with the rate constants that give these fluxes at these states."""
        return replace(self, constants=fluxes / np.exp(self.orders @ np.log(states)))

    def fluxes(self, states: Floats) -> Floats:
        return np.asarray(self.constants * np.exp(self.orders @ np.log(states)))

    def course(self, states: Floats, times: Floats, tolerance: float = 1e-8) -> Floats:
        """Return the (times, states) that follow from these at time 0."""
        if times[-1] == 0:
            return states[None]
        with np.errstate(all="ignore"):
            found = solve_ivp(
                self._slopes,
                (0, times[-1]),
                np.log(states),
                "BDF",
                times,
                jac=self._log_jacobian,
                rtol=1e-13,
                atol=tolerance,
            )
        if not found.success:
            raise Unsettled(found.message)
        return np.asarray(np.exp(found.y.T))

    def settle(
        self, states: Floats, tolerance: float = 1e-6, steps: int = 20_000, furthest: float = 200
    ) -> Floats:
        """Integrate until each state's production and consumption agree to nine digits.

        No state's logarithm may move by more than `furthest`.
        """
        gross, logs = abs(self.stoichiometry), np.log(states)
        with np.errstate(all="ignore"), suppress(RuntimeError):  # which a failed solver raises
            options = {"rtol": 1e-13, "atol": tolerance, "jac": self._log_jacobian}
            solver = BDF(self._slopes, 0, logs, 1e15, **options)
            for step in range(steps):
                if step == 1500:  # BDF's high orders keep a weakly damped oscillation alive
                    options["atol"] = max(tolerance, 1e-7)  # or Radau follows its every swing
                    solver = Radau(self._slopes, solver.t, solver.y, 1e15, **options)
                if solver.status == "failed" and solver.t > 0:
                    # A state that empties in a finite time needs steps that only 0 can resolve.
                    solver = type(solver)(self._slopes, 0, solver.y, 1e15, **options)
                if abs(solver.y - logs).max() > furthest:
                    raise Unsettled(f"state {np.argmax(abs(solver.y - logs))} runs away")
                fluxes = self.fluxes(states := np.exp(solver.y))
                if np.all(abs(self.stoichiometry @ fluxes) <= 1e-9 * (gross @ fluxes)):
                    return states
                solver.step()
        raise Unsettled(f"no steady state by time {solver.t:.3g}")

    def eigenvalues(self, states: Floats, moving: Floats | None = None) -> Floats:
        """Return the real parts, without conserved totals' zeros. `moving` is `directions()`."""
        basis = self.directions() if moving is None else moving
        return np.asarray(np.linalg.eigvals(basis.T @ (self.jacobian(states) @ basis)).real)

    def jacobian(self, states: Floats) -> sparse.csr_array:
        slopes = self.orders.copy()
        slopes.data *= np.repeat(self.fluxes(states), np.diff(slopes.indptr))
        slopes.data /= states[slopes.indices]
        return self.stoichiometry @ slopes

    def directions(self) -> Floats:
        """Return an orthonormal basis of the changes that the fluxes can make."""
        return np.asarray(orth(self.stoichiometry.toarray()[:, self.constants != 0]))

    def _slopes(self, _: float, logs: Floats) -> Floats:
        fluxes = self.constants * np.exp(self.orders @ logs)
        return np.asarray(self.stoichiometry @ fluxes * np.exp(-logs))

    def _log_jacobian(self, time: float, logs: Floats) -> sparse.csc_array:
        found = self.jacobian(states := np.exp(logs))
        found.data *= states[found.indices] / np.repeat(states, np.diff(found.indptr))
        return (found - sparse.diags_array(self._slopes(time, logs))).tocsc()

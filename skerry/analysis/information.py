"""The Fisher information at a fit, split into what the data determine and what they cannot."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.lapack import dpotrf, dtrtri

from skerry.analysis.subject import Subject
from skerry.models.core.arrays import Bools, Floats
from skerry.models.core.threads import Threads
from skerry.models.objectives.calibration import Pause

_CHUNK = 1 << 22  # entries
_PANEL = 384  # columns in a task. With a fixed number, the bits do not depend on the threads
_NULL_SHARE = 0.1
_LARGE = 1000  # parameters


@dataclass(frozen=True, eq=False)
class Information:
    """Columns are scaled to length 1, so neither units nor bounds have a say in the rank."""

    jacobian: Floats
    lengths: Floats  # of the columns; 1 for those that are zero or pruned
    root: Floats  # (parameters, rank): root root^T inverts J^T J, and J root is orthonormal
    null: Floats  # (parameters, the rest): orthonormal directions of no effect, in scaled columns
    floor: float

    @classmethod
    def of(cls, subject: Subject, pause: Pause = lambda: None) -> Self | None:
        """Return None if there are no derivatives at the fit."""
        matrix = subject.objective.whole_jacobian(subject.x, pause, subject.threads)
        if matrix is None or not all(np.isfinite(rows).all() for _, rows in chunks(matrix)):
            return None
        matrix[:, subject.pruned] = 0.0
        # Scaled twice, so that the squares of extreme units neither overflow nor vanish.
        sizes = np.maximum(matrix.max(axis=0), -matrix.min(axis=0)).astype(np.float64)
        sizes[sizes < 1e-140] = np.inf
        with Threads(subject.threads, pause) as threads:
            normal = _normal(matrix, sizes, threads)
        norms = np.sqrt(np.where(np.isinf(sizes), 1.0, normal.diagonal()))
        normal /= norms
        normal /= norms[:, None]
        floor = subject.objective.precision.derivatives  # a smaller singular value may be all error
        null, root = _split(normal, floor)
        lengths = np.where(np.isinf(sizes), 1.0, sizes * norms)
        root /= lengths[:, None]
        return cls(matrix, lengths, root, null, floor)

    @property
    def rank(self) -> int:
        return int(self.root.shape[1])

    @cached_property
    def variances(self) -> Floats:
        """Of each parameter, for noise of unit variance."""
        return np.asarray(np.einsum("ij,ij->i", self.root, self.root))

    @cached_property
    def redundant(self) -> Bools:
        return self._is_lost(self.null * (1 / self.lengths)[:, None], self.variances)

    @cached_property
    def idle(self) -> Bools:
        """Which parameters have no derivative at all."""
        return np.asarray(~self.jacobian.any(axis=0))

    def cannot_predict(self, gradients: Floats, components: Floats) -> Bools:
        """Tell which quantities the data leave open, from derivatives and those times `root`."""
        variances = np.square(components).sum(axis=1)
        return self._is_lost((gradients / self.lengths) @ self.null, variances)

    def direction(self, j: int) -> Floats:
        """Return how all parameters best follow a change of 1 in one."""
        return np.asarray(self.root @ self.root[j] / self.variances[j])

    def free_direction(self, j: int) -> Floats:
        """Return how the others make up for a change of 1 in a redundant parameter."""
        along = self.null @ self.null[j] / self.lengths
        return np.asarray(along / along[j])

    def _is_lost(self, along_null: Floats, variances: Floats) -> Bools:
        """Ask whether the null directions would matter even if they were as firm as the floor.

        Error tilts them toward the others, but by an amount that then adds only
        (error / floor)^2 to a variance, whatever its size.
        """
        added = np.square(along_null).sum(axis=1) / self.floor**2
        return np.asarray(added > _NULL_SHARE * variances)


def _normal(matrix: Floats, sizes: Floats, threads: Threads) -> Floats:
    """Return the lower half of J^T J, with the columns divided by their sizes."""
    normal = np.zeros((len(sizes), len(sizes)), order="F")

    def add(rows: Floats, first: int) -> None:
        panel = slice(first, first + _PANEL)
        normal.T[panel, first:] += rows[:, panel].T @ rows[:, first:]

    for _, rows in chunks(matrix):
        threads.map(partial(add, rows / sizes), range(0, len(sizes), _PANEL))
    return normal


def _split(normal: Floats, floor: float) -> tuple[Floats, Floats]:
    """Return the null directions of a symmetric matrix's lower half, and a root of its inverse."""
    if len(normal) > _LARGE:  # a tenth of the time, where the trace shows that none is null
        factor, failed = dpotrf(normal, lower=1)
        if not failed:
            inverse = dtrtri(factor, lower=1, overwrite_c=1)[0]
            if floor * np.linalg.norm(inverse) < 1:
                return normal[:, :0].copy(), inverse.T
            del inverse
        del factor
    values, vectors = eigh(normal, overwrite_a=True, driver="evd")
    lost = int(np.sum(values < floor**2))
    vectors[:, lost:] /= np.sqrt(values[lost:])
    return vectors[:, :lost], vectors[:, lost:]


def chunks(matrix: Floats, pause: Pause = lambda: None) -> Iterator[tuple[slice, Floats]]:
    """Yield a few rows at a time, in double precision."""
    size = max(1, _CHUNK // max(1, matrix.shape[1]))
    for first in range(0, len(matrix), size):
        pause()
        yield slice(first, first + size), np.asarray(matrix[first : first + size], np.float64)

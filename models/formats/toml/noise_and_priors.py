"""What makes the cost of a problem file a likelihood: noise, censored values and priors."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from skerry.models.core.box import Box
from skerry.models.core.errors import InputError
from skerry.models.formats.toml.measurements import Data
from skerry.models.formats.toml.network import Network
from skerry.models.formats.toml.schema import EstimateTable, ProblemTables, key_path
from skerry.models.formulas.expression import Expression
from skerry.models.likelihood.priors import Priors, check_prior
from skerry.models.study.description import Likelihood, Prior
from skerry.models.study.unstated_noise import RELATIVE_SD

RELATIVE_BOUNDS = [1e-5, 10.0]


def noise_model(tables: ProblemTables, network: Network, data: Data) -> Likelihood | None:
    """Return the likelihood, as yet without its priors, or None for a sum of squares."""
    names, observable = [each.name for each in data.observables], data.measurements.observable
    laplace = {name for name, table in tables.observables.items() if table.noise == "laplace"}
    priors = [each for each in tables.parameters.values() if getattr(each, "prior", None)]
    if not (network.noise or laplace or priors or data.censored.any()):
        return None
    measured = np.bincount(observable, minlength=len(names)) > 0
    in_need = np.bincount(observable[data.without_sd], minlength=len(names)) > 0
    formulas: dict[Expression, int] = {}
    index = np.full(len(names), -1)
    for place, name in enumerate(names):
        if in_need[place]:
            index[place] = formulas.setdefault(network.noise.get(name, RELATIVE_SD), len(formulas))
        elif measured[place] and name in network.noise:
            raise InputError(
                f"{key_path('observables', name, 'sd')}: the formula would not be used, because "
                "each measurement has its own sd in the data. Remove the formula, or empty those "
                "cells, or list their column under [columns] as ignore."
            )
    return Likelihood(
        formulas=tuple(formulas),
        mean=np.full(len(observable), -1),
        noise=np.where(data.without_sd, index[observable], -1),
        laplace=np.array([name in laplace for name in names])[observable],
        censored=data.censored,
        priors=(),
    )


def with_relative_sd(
    tables: ProblemTables, network: Network, data: Data, likelihood: Likelihood | None
) -> tuple[ProblemTables, Network]:
    """Declare `RELATIVE_SD` as the last parameter, if the likelihood needs it."""
    if likelihood is None or RELATIVE_SD not in likelihood.formulas:
        return tables, network
    rows = likelihood.noise == likelihood.formulas.index(RELATIVE_SD)
    users = np.flatnonzero(np.bincount(data.measurements.observable[rows]))
    noise = {**network.noise, **{data.observables[place].name: RELATIVE_SD for place in users}}
    parameters = tables.parameters | {
        RELATIVE_SD: EstimateTable(bounds=RELATIVE_BOUNDS, scale="log")
    }
    dynamics = replace(network.dynamics, constants=(*network.dynamics.constants, RELATIVE_SD))
    network = replace(network, dynamics=dynamics, noise=noise)
    return tables.model_copy(update={"parameters": parameters}), network


def declared_priors(estimates: Mapping[str, EstimateTable], box: Box) -> tuple[Prior, ...]:
    """Return the priors, of which each copy of a per-experiment parameter has its own."""
    declared = {name: _checked(name, table) for name, table in estimates.items()}
    return tuple(
        replace(prior, parameter=name)
        for name in box.names
        if (prior := declared[name.partition("[")[0]]) is not None
    )


def _checked(name: str, table: EstimateTable) -> Prior | None:
    if table.prior is None:
        return None
    prior, key = Prior(name, *table.prior, truncated=True), key_path("parameters", name, "prior")
    check_prior(prior, key)
    lower, upper = np.array(table.bounds)[:, None]
    own = Box((name,), lower, upper, np.array([False]), np.array([np.nan]))
    # A density may be 0 on a bound itself, as a log-normal one is at 0.
    if np.isinf(Priors([prior], own).cost(own.from_unit(np.array([[1e-9], [1 - 1e-9]])))).any():
        raise InputError(
            f"{key}: the {prior.distribution} prior rules out some values within the bounds "
            f"[{lower[0]:g}, {upper[0]:g}]. Narrow the bounds to the values that it allows."
        )
    return prior

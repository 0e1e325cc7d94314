"""The options of every command that starts a fit, under the names of `skerry.fit`'s keywords."""

from collections.abc import Callable, Mapping
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from skerry.cli.options import Config, option

_ALGORITHM = typer.Option(
    metavar="NAMES",
    help="mga, eadrm, cmaes, de, or a list such as mga,de for the islands.",
    callback=lambda text: text if text is None else [n.strip().lower() for n in text.split(",")],
)
_SPARSE = typer.Option("--sparse", help="Prune the kinetic orders that the data do not need.")

SEARCH = {
    "seed": Annotated[int, option("N", "Fixes the result. Default: a new one, recorded.")],
    "algorithm": Annotated[str, _ALGORITHM],
    "islands": Annotated[int, option("N", "Populations. Default: chosen from the problem.")],
    "preset": Annotated[str, option("NAME", "Follow a paper: mga-paper or eadrm-paper.")],
    "sparse": Annotated[bool, _SPARSE],
    "config": Config,
    "start_from": Annotated[str, option("RUN", "Seed islands from a run, by parameter name.")],
}
LIMITS = {  # which can change when a run is resumed
    "target": Annotated[float, option("COST", "Stop at this cost or below.")],
    "max_epochs": Annotated[int, option("N", "Stop after this many epochs in all.")],
    "max_evaluations": Annotated[int, option("N", "Stop after this many evaluations in all.")],
    "max_seconds": Annotated[float, option("S", "Stop after this much search time in all.")],
    "checkpoint_epochs": Annotated[
        int, option("N", "Checkpoint every N epochs. Default: every few seconds.")
    ],
}


def taking(options: Mapping[str, object]) -> Callable[[Any], Callable[..., None]]:
    """Have typer pass these to a command's `**keywords`. One that is left out is None."""

    def extend(command: Any) -> Any:
        *own, _ = signature(command).parameters.values()
        shared = (
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in options.items()
        )
        command.__signature__ = Signature([*own, *shared])
        return command

    return extend

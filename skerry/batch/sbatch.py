"""The script and the options of a job, and its submission."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from skerry.batch.job import WARNING_SECONDS
from skerry.batch.ticket import SlurmTicket
from skerry.console.terminal import warn
from skerry.models.core.errors import InputError

SCRIPT, LOG = "slurm.sbatch", "slurm.log"
LEAST_MINUTES = 2  # Slurm's warning may come a minute early

# The same as in deploy/slurm/fit.sbatch, which gives the reasons.
DIRECTIVES = (
    "--job-name=skerry",
    "--requeue",
    f"--signal=B:USR1@{WARNING_SECONDS}",
    "--open-mode=append",
    "--no-kill",
)
_REFUSED = {
    r"--array|-a.*": "would start several jobs on one run. Submit each with its own --out",
    r"--wrap": "would replace the job's script. Leave it out",
    r"--wait|-W": "would keep the run locked. Follow the job with `skerry status`",
    r"--workers|--address": "is not needed, since the job uses the CPUs that it is given",
}
# These would beat the script's directives, or do what a refused option does.
_IGNORED = {
    "SBATCH_SIGNAL",
    "SBATCH_OPEN_MODE",
    "SBATCH_NO_REQUEUE",
    "SBATCH_ARRAY_INX",
    "SBATCH_WAIT",
}
_ASKS_FOR_CPUS = re.compile(
    r"--(cpus-per|ntasks|tasks-per|mincpus|exclusive|oversubscribe)|-[cns]"  # and their values
)
_TIME = re.compile(r"(?:([0-9]{1,5})-)?([0-9]{1,9}(?::[0-9]{1,9}){0,2})")


@dataclass(frozen=True)
class Request:
    """What to ask of Slurm. Users' text is only ever an argument, or a quoted word of a script."""

    nodes: int
    time: str
    options: Sequence[str]

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[1-9][0-9]*", str(self.nodes)):
            raise InputError(f"nodes cannot be {self.nodes!r}. Make it a whole number from 1.")
        if (
            self.time.lower() not in ("unlimited", "infinite")
            and 0 < minutes(self.time) < LEAST_MINUTES
        ):
            raise InputError(
                f"time {self.time} leaves no room to search and save: Slurm reads 1:30 as 1 min "
                f"30 s. Give {LEAST_MINUTES} minutes or more, as HOURS:MINUTES:SECONDS."
            )
        for before, word in zip(["=", *self.options], self.options, strict=False):
            if not word.startswith("-") and ("=" in before or not before.startswith("-")):
                raise InputError(f"{word!r} is not an option of skerry or sbatch, or one's value.")
            for names, reason in _REFUSED.items():
                if re.fullmatch(names, word.partition("=")[0]):
                    raise InputError(f"{word} {reason}.")
        if not shutil.which("sbatch"):
            raise InputError("sbatch was not found. Run this on a Slurm cluster's login node.")

    def submit(self, script: bytes, folder: Path | None) -> SlurmTicket:
        """Submit the job of a run that is in `folder`, or in an object store."""
        own = [f"--nodes={self.nodes}", f"--time={self.time}"]
        if not any(map(_ASKS_FOR_CPUS.match, self.options)):
            own.append("--exclusive")  # Slurm's own default is one CPU on each node
        if folder:
            own.append(f"--output={_literal(str(folder / LOG))}")
        command = ["sbatch", "--parsable", *own, *self.options]
        variables = {name: text for name, text in os.environ.items() if name not in _IGNORED}
        answer = subprocess.run(command, input=script, env=variables, capture_output=True)
        said = os.fsdecode(answer.stderr).strip()
        if not (found := re.search(r"^([0-9]+)(?:;(\S+))?$", os.fsdecode(answer.stdout), re.M)):
            raise InputError(f"sbatch gave no job number. {said}")
        if said:
            warn(said)
        return SlurmTicket(format=1, job=int(found[1]), cluster=found[2])


def script_for(run: str) -> bytes:
    """Return the script that continues the run at an absolute path or a URI."""
    words = [sys.executable, "-P", "-m", "skerry.batch.job", run]
    lines = [
        "#!/bin/bash",
        *(f"#SBATCH {directive}" for directive in DIRECTIVES),
        f"exec {shlex.join(words)}",
    ]
    return os.fsencode("\n".join(lines) + "\n")


def minutes(time: str) -> float:
    """Read a time limit as sbatch does. 0 is no limit."""
    if not (found := _TIME.fullmatch(time)):
        raise InputError(
            f"time cannot be {time!r}. Give minutes, HOURS:MINUTES:SECONDS or DAYS-HOURS, "
            "such as 90, 12:00:00 or 2-0."
        )
    parts = [int(part) for part in found[2].split(":")]
    units = (60, 1, 1 / 60) if found[1] or len(parts) == 3 else (1, 1 / 60)
    return 1440 * int(found[1] or 0) + sum(p * unit for p, unit in zip(parts, units, strict=False))


def _literal(path: str) -> str:
    """Escape a path for --output, where % begins a pattern unless there is a backslash."""
    return path.replace("\\", "\\\\") if "\\" in path else path.replace("%", "%%")

"""What a Slurm job runs: one allocation's share of a search, and the decision to requeue.

    python -m skerry.batch.job RUN                      continues the run in RUN
    python -m skerry.batch.job RUN PROBLEM [OPTIONS]    starts or continues it, as `fit` does

SIGUSR1 is Slurm's warning of the time limit. SIGTERM is `scancel` or pre-emption, after which it is
for Slurm to requeue the job or not.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from skerry.batch.nodes import job_environment, ray_cluster
from skerry.batch.ticket import SlurmTicket, last_status, read_ticket, write_state
from skerry.cluster.storage.store import RunStore
from skerry.console.wording import printable
from skerry.models.core.errors import InputError
from skerry.runs.stored import SETTINGS

DONE, FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 75
WARNING_SECONDS = 60  # before the time limit; Slurm may give up to a minute more
SAVE_SECONDS = 35.0  # of those, for a last checkpoint. Failing that, the one before it serves
LOCK_SECONDS = 45.0  # longer than a dead node's lock lasts
MOST_SETBACKS = 3


@dataclass
class Allocation:
    store: RunStore
    command: Sequence[str]  # skerry's arguments
    job: int
    signals: dict[int, float] = field(default_factory=dict)  # when each first came

    def use(self) -> int:
        """Search until the run or the allocation ends, and return the job's exit code."""
        for number in (signal.SIGUSR1, signal.SIGTERM):
            signal.signal(number, lambda came, _: self.signals.setdefault(came, time.monotonic()))
        self._say(f"Allocation {int(os.environ.get('SLURM_RESTART_COUNT', 0)) + 1} begins.")
        deadline = time.monotonic() + LOCK_SECONDS
        while self.store.is_locked() and time.monotonic() < deadline and not self.signals:
            time.sleep(0.5)  # the submitter still holds it, or an allocation that died
        before = last_status(self.store)["checkpoint_epoch"] or 0
        if (code := self._search()) == DONE:
            return code
        if not self.store.exists(SETTINGS):
            self._say("The run did not begin, so the job is not requeued.")
            return code
        try:
            with self.store.lock():
                final = self._settle(code, before)
        except InputError as error:  # the run is someone else's now
            self._say(f"The job is not requeued. {error}")
            return code
        return self._requeue() if final is None else final

    def _search(self) -> int:
        environment = job_environment()
        try:
            with ray_cluster(environment, self._say, lambda: bool(self.signals)) as address:
                joining = [f"--address={address}"] if address else []
                command = [sys.executable, "-P", "-m", "skerry", *self.command, *joining]
                return self._watch(subprocess.Popen(command, env=environment))
        except (OSError, subprocess.CalledProcessError) as error:
            self._say(str(error))
            return FAILED

    def _watch(self, search: "subprocess.Popen[bytes]") -> int:
        while search.poll() is None and not self.signals:
            time.sleep(0.1)
        search.terminate()
        with suppress(subprocess.TimeoutExpired):
            search.wait(SAVE_SECONDS)
        search.kill()
        if (code := search.wait()) < 0:
            self._say(f"The search was ended by {signal.Signals(-code).name}.")
            return INTERRUPTED if self.signals else FAILED
        return code

    def _settle(self, code: int, before: int) -> int | None:
        """Record how the search ended. Return the job's exit code, or None to requeue it."""
        status, ticket = last_status(self.store), read_ticket(self.store)
        if not ticket or ticket.job != self.job:
            ticket = SlurmTicket(format=1, job=self.job)
        if signal.SIGTERM in self.signals:
            write_state(self.store, "interrupted")
            return INTERRUPTED
        if code == BAD_INPUT:
            if status["state"] != "queued":  # it may be another problem's run: leave it as it is
                return code
            return self._give_up(code, "The search could not begin.")
        timed_out = code == INTERRUPTED and signal.SIGUSR1 in self.signals
        advanced = timed_out and (status["checkpoint_epoch"] or 0) > before
        ticket.setbacks = 0 if advanced else ticket.setbacks + 1
        ticket.write(self.store)
        if ticket.setbacks >= MOST_SETBACKS:
            cause = status.get("error", "The search failed.")
            if timed_out:
                cause = "No epoch was finished within the time limit, so give a longer --time."
            return self._give_up(FAILED, f"{MOST_SETBACKS} allocations in a row were lost. {cause}")
        write_state(self.store, "queued")
        return None

    def _requeue(self) -> int:
        """Come last, since Slurm then ends the job's processes."""
        self._say("Requeueing.")
        if subprocess.run(["scontrol", "requeue", str(self.job)]).returncode > 0:
            self._say("Slurm did not requeue the job. `skerry slurm --resume` continues the run.")
            with self.store.lock():
                write_state(self.store, "interrupted")
        return INTERRUPTED

    def _give_up(self, code: int, cause: str) -> int:
        self._say(f"The job is not requeued. {cause}")
        write_state(self.store, "failed", f"{cause} The log of Slurm job {self.job} says more.")
        return code

    def _say(self, text: str) -> None:
        print(f"{time.strftime('%F %T')} job {self.job}: {printable(text)}", file=sys.stderr)


def main(arguments: Sequence[str]) -> int:
    if not arguments or "SLURMD_NODENAME" not in os.environ:
        print("Run this from an sbatch script, with RUN [PROBLEM OPTIONS].", file=sys.stderr)
        return BAD_INPUT
    run, *fit = arguments
    command = ["fit", *fit, f"--out={run}", "--resume"] if fit else ["resume", run]
    return Allocation(RunStore(run), command, int(os.environ["SLURM_JOB_ID"])).use()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

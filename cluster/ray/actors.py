"""Keeps the wanted number of Ray actors alive, as hosts of tasks or as their helpers."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from multiprocessing.connection import Connection
from queue import Empty, SimpleQueue
from typing import Any

import ray

from skerry.cluster.ray.actor import Started, actor_class
from skerry.cluster.ray.forwarders import Forwarders, summary
from skerry.cluster.ray.team import Branch
from skerry.cluster.ray.wire import Dismiss, Launch, Resize, Submit
from skerry.cluster.workers.cores import idle_cores_notice
from skerry.cluster.workers.executor import Broken, Done, Helping, Joined, Leaving, Lost, Notice
from skerry.models.core.team import branches

WAIT_VARIABLE = "SKERRY_WAIT_SECONDS"
FULL_CLUSTER_SECONDS = 30.0  # to wait for a first CPU
NO_WORKER_SECONDS = 900.0  # to wait otherwise, as when pre-empted nodes are being replaced
FAILED_STARTS = 3  # for each wanted worker


@dataclass(eq=False)
class _Member:
    number: int
    handle: Any
    platform: str | None = None  # None until it has started
    node: str = ""
    hosting: bool = False
    leaving: bool = False
    leader: "_Member | None" = None
    team: list["_Member"] = field(default_factory=list)
    branches: list[Branch] = field(default_factory=list)  # as it was last told


class ActorGroup:
    """One thread handles commands and Ray's replies, which both arrive in `inbox`.

    Actors that the cluster has no room for stay pending, so they take any CPU that is freed or
    added later, and an autoscaler sees the demand.
    """

    def __init__(self, launch: Launch, connection: Connection, inbox: SimpleQueue[Any]) -> None:
        self._launch = launch
        self._send = connection.send
        self._inbox = inbox
        self._wanted = launch.workers
        self._job = ray.put(launch.job)
        self._class: Any = ray.remote(actor_class())
        self._options: dict[str, Any] = {
            "num_cpus": 1 if launch.address else 0,  # an embedded Ray has room for any number
            "scheduling_strategy": "SPREAD",
            "enable_task_events": False,
        }
        self._members: dict[int, _Member] = {}
        wake = partial(inbox.put, "a forwarder has replied")
        self._forwarders = Forwarders(launch.forwarding, self._ran, self._submit, wake)
        self._numbers = count(1)
        self._changed = True
        self._started = self._was_full = False
        self._balanced = 0.0
        self._failed_starts = 0
        self._left_out: set[str] = set()  # nodes
        self._last_served = time.monotonic()

    def run(self) -> None:
        """Serve until `inbox` holds None."""
        while not self._launch.job:
            self._send(int(ray.cluster_resources().get("CPU", 0)))
            time.sleep(1)
        if self._launch.address:
            self._survey()
        try:
            while True:
                if self._changed and (self._inbox.empty() or time.monotonic() > self._balanced + 1):
                    self._balance()
                try:
                    message = self._inbox.get(timeout=min(1.0, self._forwarders.attend()))
                except Empty:
                    self._check_waiting()
                    continue
                self._last_served = time.monotonic()
                match message:
                    case None:
                        return
                    case Submit():
                        self._submit(message)
                    case Dismiss() if member := self._members.get(message.worker):
                        self._remove(member)
                    case Resize():
                        self._wanted, self._changed = message.workers, True
                    case (member, then, future) if member.number in self._members:
                        then(member, future)
        finally:
            self._forwarders.close()
            for member in self._members.values():
                ray.kill(member.handle)

    def _when(self, reply: Any, member: _Member, then: Callable[[_Member, Any], None]) -> None:
        reply.future().add_done_callback(lambda future: self._inbox.put((member, then, future)))

    def _survey(self) -> None:
        cpus, useful = int(ray.cluster_resources().get("CPU", 0)), self._launch.useful
        if useful and cpus > useful:
            self._send(Notice(idle_cores_notice(cpus, useful)))
        free = int(ray.available_resources().get("CPU", 0))
        self._was_full = self._wanted > 0 and not free
        if self._was_full:
            self._send(Notice(f"None of the cluster's {cpus} CPUs is free. Waiting for one."))
        elif not useful and free < self._wanted:
            text = f"Only {free} of the {self._wanted} workers can start until more CPUs are free."
            self._send(Notice(text))

    def _check_waiting(self) -> None:
        if not self._wanted or any(member.platform for member in self._members.values()):
            self._last_served = time.monotonic()
            return
        full = self._was_full and not self._started
        usual = FULL_CLUSTER_SECONDS if full else NO_WORKER_SECONDS
        limit = float(os.environ.get(WAIT_VARIABLE, usual))
        if time.monotonic() - self._last_served > limit:
            text = (
                f"The Ray cluster had no free CPU for {limit:g} s. End the work that holds its "
                f"CPUs or add a node, or set {WAIT_VARIABLE} to wait longer."
            )
            self._send(Broken(text, refused=not self._started))

    def _balance(self) -> None:
        self._changed, self._balanced = False, time.monotonic()
        staying = [member for member in self._members.values() if not member.leaving]
        staying.sort(key=lambda member: (not member.hosting, not member.platform))
        for member in staying[self._wanted :]:
            if member.hosting:
                member.leaving = True
                self._send(Leaving(member.number))
            else:
                self._remove(member)
        for _ in range(self._wanted - len(staying)):
            self._spawn()
        ready = [member for member in staying[: self._wanted] if member.platform]
        hosts, helpers = ready[: self._launch.leaders], ready[self._launch.leaders :]
        self._forwarders.prepare_for(len(hosts))
        for host in hosts:
            if not host.hosting:
                host.hosting = True
                _assign(host, None)
                _arrange([host])
                self._send(Joined(host.number, str(host.platform)))
        for helper in helpers:
            if not helper.leader:
                load = [(len(host.team), host.node != helper.node) for host in hosts]
                _assign(helper, hosts[load.index(min(load))])
        for host in (host for host in hosts if host.team or host.branches):
            host.team.sort(key=lambda helper: (helper.node != host.node, helper.node))
            _arrange([host, *host.team])
        self._send(Helping(len(helpers), frozenset(str(h.platform) for h in helpers)))

    def _spawn(self) -> None:
        member = _Member(next(self._numbers), self._class.options(**self._options).remote())
        self._members[member.number] = member
        launch = self._launch
        reply = member.handle.start.remote(launch.version, launch.folder, launch.path, self._job)
        self._when(reply, member, self._ready)

    def _ready(self, member: _Member, future: Future[Started]) -> None:
        if error := future.exception():
            self._failed_starts += 1
            if self._failed_starts > FAILED_STARTS * self._wanted:
                self._give_up(summary(error))
        else:
            member.node, member.platform, fault = future.result()
            if member.platform:
                self._started, self._changed, self._failed_starts = True, True, 0
                return
            if member.node not in self._left_out:
                self._leave_out(member.node, fault)
        self._remove(member)

    def _leave_out(self, node: str, fault: str) -> None:
        """Place no more actors on a node. Work that has begun can wait for a cluster's others."""
        self._left_out.add(node)
        self._options["label_selector"] = {"ray.io/node-id": f"!in({','.join(self._left_out)})"}
        nodes = {each["NodeID"]: each for each in ray.nodes()}  # type: ignore[no-untyped-call]
        text = f"{nodes[node]['NodeManagerHostname']} {fault[:300]}."
        usable = {
            id for id, each in nodes.items() if each["Alive"] and each["Resources"].get("CPU")
        }
        if (self._started and self._launch.address) or usable - self._left_out:
            self._send(Notice(f"A node is left out: {text} This is skerry {self._launch.version}."))
        else:
            self._give_up(text)

    def _give_up(self, cause: str) -> None:
        text = (
            f"A worker could not start: {cause} Install skerry {self._launch.version}, and any "
            "module that the problem uses, on every node. If skerry has changed since this process "
            "began, start it again."
        )
        self._send(Broken(text, refused=not self._started))

    def _submit(self, submit: Submit) -> None:
        def ran(member: _Member, future: Future[Any]) -> None:
            error = future.exception()
            self._ran(member.number, submit.ticket, summary(error) if error else future.result())

        member = self._members.get(submit.worker)
        if member and not self._forwarders.take(submit, member.handle):
            self._when(member.handle.run.remote(submit.tasks), member, ran)

    def _ran(self, worker: int, ticket: int, reply: tuple[bytes, list[int]] | str) -> None:
        if not (member := self._members.get(worker)):
            return
        if isinstance(reply, str):
            self._send(Lost(worker, reply))
            self._remove(member)
            return
        results, failed_helpers = reply
        self._send(Done(worker, ticket, results))
        for number in failed_helpers:
            if (helper := self._members.get(number)) and not helper.hosting:
                self._remove(helper)

    def _remove(self, member: _Member) -> None:
        del self._members[member.number]
        _assign(member, None)
        for helper in member.team:
            helper.leader = None
        ray.kill(member.handle)
        self._changed = True


def _assign(helper: _Member, leader: _Member | None) -> None:
    former, helper.leader = helper.leader, leader
    if former:
        former.team.remove(helper)
    if leader:
        leader.team.append(helper)


def _arrange(team: list[_Member]) -> None:
    """Tell each member of any change in the branches below it. Neighbours share a branch."""
    head, parts = team[0], [team[seats.start : seats.stop] for seats in branches(len(team))]
    below = [Branch(part[0].number, part[0].handle, len(part)) for part in parts]
    if below != head.branches:
        head.branches = below
        head.handle.lead.remote(below)
    for part in parts:
        _arrange(part)


def serve(connection: Connection) -> None:
    """Keep actors on the Ray that this process is already connected to."""
    inbox: SimpleQueue[Any] = SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, OSError):
            while True:
                inbox.put(connection.recv())
        inbox.put(None)

    threading.Thread(target=listen, daemon=True).start()
    with suppress(OSError):  # the search has hung up
        try:
            if launch := inbox.get():
                ActorGroup(launch, connection, inbox).run()
        except Exception as error:
            connection.send(Broken(f"Ray failed: {summary(error)}"))

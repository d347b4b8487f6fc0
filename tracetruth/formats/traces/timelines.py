"""Between a trace and the viewers' formats, which give each thread a stack of regions and messages as ready pairs."""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tracetruth.assembly.assemble import assemble
from tracetruth.data.columns import NONE
from tracetruth.data.definitions import (
    FROM_ROOT,
    TO_ROOT,
    Communicator,
    Definitions,
    Location,
    Operation,
    Paradigm,
    Region,
)
from tracetruth.data.definitions import Counter as HardwareCounter
from tracetruth.data.events import FIRST_WITH_DETAILS, Events, Kind
from tracetruth.data.trace import Trace
from tracetruth.support import limits
from tracetruth.support.errors import InputError

Details = tuple[int, int, int, int]
NO_DETAILS = (0, 0, 0, 0)
# An event's place is its number times this, which leaves room for events that are added beside it later.
SPACING = 4
_PLACE, _TIME, _KIND, _REF, _WIDTH = 0, 1, 2, 3, 8

_SENDING, _POSTING = re.compile("send(?!_init)|start"), re.compile("mpi_(im?recv|start)")
_COMPLETING, _WAITING = re.compile("mpi_(m?recv$|sendrecv|wait|test)"), re.compile("mpi_(wait|test)")
_IMMEDIATE = re.compile("mpi_(i|start)")


@dataclass(slots=True)
class Call:
    """A visit to an MPI function."""

    name: str
    """In lower case."""
    enter_ns: int
    enter_place: int
    leave_ns: int = 0
    leave_place: int = 0
    uses: set[re.Pattern[str]] = field(default_factory=set)


class Message(NamedTuple):
    """Sender and receiver are locations. Each time lies within the call that it stands for."""

    sender: int
    receiver: int
    send_ns: int
    receive_ns: int
    nbytes: int
    tag: int
    post_ns: int | None = None
    send_done: Call | None = None


class Collective(NamedTuple):
    location: int
    call: Call
    communicator: int
    is_root: bool = False
    sent_bytes: int = 0
    received_bytes: int = 0


class Timeline:
    """One thread's events, added in the order of time."""

    def __init__(self, regions: dict[Region, int]) -> None:
        self.rows = array("q")
        self.open: list[tuple[Region, Call | None]] = []
        self.calls: list[Call] = []
        self.last_place = self.last_ns = 0
        self._regions = regions

    def add(self, time_ns: int, kind: int, ref: int = 0, details: Details = NO_DETAILS) -> None:
        self.last_place += SPACING
        self.last_ns = time_ns
        self.rows.extend((self.last_place, time_ns, kind, ref, *details))

    def insert(self, place: int, time_ns: int, kind: int, ref: int = 0, details: Details = NO_DETAILS) -> None:
        """Add an event beside an earlier one, whose place differs by less than the spacing."""
        self.rows.extend((place, time_ns, kind, ref, *details))

    def number_of(self, region: Region) -> int:
        return self._regions.setdefault(region, len(self._regions))

    def enter(self, time_ns: int, region: Region) -> Call | None:
        """Returns the call, if the region is an MPI function."""
        self.add(time_ns, Kind.ENTER, self.number_of(region))
        call = Call(region.name.lower(), time_ns, self.last_place) if region.paradigm is Paradigm.MPI else None
        self.open.append((region, call))
        return call

    def leave(self, time_ns: int, depth: int = -1) -> None:
        """Leave the innermost region, or all but the outermost `depth`."""
        for region, call in reversed(self.open[depth:]):
            self.add(time_ns, Kind.LEAVE, self.number_of(region))
            if call:
                call.leave_ns, call.leave_place = time_ns, self.last_place
                self.calls.append(call)
        del self.open[depth:]

    def call_at(self, time_ns: int, use: re.Pattern[str]) -> Call | None:
        """The call around a time whose name fits the use.

        Calls may touch. A receive then belongs to one that ends, anything else to one that begins, and each to the
        first such call that has room for it.
        """
        first = bisect_left(self.calls, time_ns, key=lambda call: call.leave_ns)
        end = bisect_right(self.calls, time_ns, key=lambda call: call.enter_ns)
        fitting = [call for call in self.calls[first:end] if use.search(call.name)]
        exact = [call for call in fitting if time_ns == (call.leave_ns if use is _COMPLETING else call.enter_ns)]
        free = [call for call in exact if use not in call.uses or call.name.endswith(("all", "some"))]
        call = next(iter(free or exact or fitting), None)
        if call:
            call.uses.add(use)
        return call


class Timelines:
    """All threads' timelines, and the messages and collective calls that join them."""

    def __init__(self, locations: Sequence[Location], source: str) -> None:
        limits.RANKS.check(len(locations), source)
        self.locations, self.source = tuple(locations), source
        self.regions: dict[Region, int] = {}
        self.of = [Timeline(self.regions) for _ in locations]
        self.communicators: list[Communicator] = []
        self.counters: list[HardwareCounter] = []
        self.parameters: list[tuple[str, str]] = []
        self.messages: list[Message] = []
        self.collectives: list[Collective] = []
        self.skipped: Counter[str] = Counter()
        self._worlds: list[int] = []

    def communicator(self, communicator: Communicator) -> int:
        self.communicators.append(communicator)
        return len(self.communicators) - 1

    def world(self, copy: int = 0) -> int:
        """The communicator of all ranks, or a duplicate of it."""
        while len(self._worlds) <= copy:
            ranks = tuple(range(self.locations[-1].rank + 1))
            whole = (
                number
                for number, each in enumerate(self.communicators)
                if each.paradigm is Paradigm.MPI and each.members == ranks and number not in self._worlds
            )
            number = next(whole, None)
            self._worlds.append(self.communicator(Communicator("MPI_COMM_WORLD", ranks)) if number is None else number)
        return self._worlds[copy]

    def trace(self) -> Trace:
        for timeline in self.of:
            self.skipped["regions that were never left"] += len(timeline.open)
            timeline.leave(timeline.last_ns, 0)
        if not self.regions:
            raise InputError(f"{self.source} holds no regions or MPI calls.")
        self._add_messages()
        self._add_collectives()
        tables = [np.frombuffer(timeline.rows, np.int64).reshape(-1, _WIDTH) for timeline in self.of]
        limits.EVENTS.check(sum(map(len, tables)), self.source)
        rows = np.concatenate([table[np.lexsort((table[:, _TIME], table[:, _PLACE]))] for table in tables])
        starts, details = np.cumsum([0, *map(len, tables)]), rows[rows[:, _KIND] >= FIRST_WITH_DETAILS, _REF + 1 :]
        definitions = Definitions(
            self.locations, tuple(self.regions), tuple(self.communicators), tuple(self.counters), tuple(self.parameters)
        )
        return assemble(
            definitions, Events(starts, rows[:, _TIME], rows[:, _KIND], rows[:, _REF], details), self.skipped
        )

    def _add_messages(self) -> None:
        last_posts: defaultdict[tuple[int, int, int], list[tuple[int, int]]] = defaultdict(list)
        open_sends: defaultdict[int, list[tuple[Call, int]]] = defaultdict(list)
        unused_posts = [[call for call in each.calls if call.name == "mpi_irecv"][::-1] for each in self.of]
        messages = sorted(self.messages, key=lambda message: message.receive_ns)
        posts = [self._receiving_calls(message, unused_posts[message.receiver]) for message in messages]
        for number in sorted(range(len(messages)), key=lambda number: messages[number].send_ns):
            message, (post, done) = messages[number], posts[number]
            sender, receiver = self.of[message.sender], self.of[message.receiver]
            send = sender.call_at(message.send_ns, _SENDING)
            if not (send and post and done):
                self.skipped["messages that end outside an MPI call"] += 1
                continue
            source, target = self.locations[message.sender].rank, self.locations[message.receiver].rank
            communicator = self._keeping_order(last_posts[source, target, message.tag], post)
            request = 2 * number + 1 if _IMMEDIATE.match(send.name) else 0
            sent = target, message.tag, message.nbytes, request
            sender.insert(
                send.enter_place + 1, message.send_ns, Kind.ISEND if request else Kind.SEND, communicator, sent
            )
            if request and (finish := message.send_done):
                sender.insert(finish.leave_place - 1, finish.leave_ns, Kind.ISEND_COMPLETE, 0, (0, 0, 0, request))
            elif request:
                open_sends[message.sender].append((send, request))
            request = 0 if post is done else 2 * number + 2
            if request:
                receiver.insert(post.enter_place + 1, post.enter_ns, Kind.IRECV_REQUEST, 0, (0, 0, 0, request))
            received = source, message.tag, message.nbytes, request
            kind = Kind.IRECV if request else Kind.RECV
            receiver.insert(done.leave_place - 1, message.receive_ns, kind, communicator, received)
        for location, sends in open_sends.items():
            _complete_sends(self.of[location], sends)

    def _receiving_calls(self, message: Message, unused_posts: list[Call]) -> tuple[Call | None, Call | None]:
        """The calls that posted and completed a receive. Where no post is given, it is the oldest MPI_Irecv."""
        receiver = self.of[message.receiver]
        done = receiver.call_at(message.receive_ns, _COMPLETING)
        if done is None or not _WAITING.match(done.name):
            return done, done
        if message.post_ns is not None:
            return receiver.call_at(message.post_ns, _POSTING) or done, done
        return unused_posts.pop() if unused_posts and unused_posts[-1].enter_place < done.enter_place else done, done

    def _keeping_order(self, last_posts: list[tuple[int, int]], post: Call) -> int:
        """A communicator on which this message overtakes no other, so that matching finds the file's pairs again."""
        when = post.enter_ns, post.enter_place
        copy = next((copy for copy, last in enumerate(last_posts) if last <= when), len(last_posts))
        last_posts[copy : copy + 1] = [when]
        return self.world(copy)

    def _add_collectives(self) -> None:
        turns: Counter[tuple[int, int]] = Counter()
        instances, roots = [], {}
        for each in self.collectives:
            rank = self.locations[each.location].rank
            turns[each.communicator, rank] += 1
            instances.append((each.communicator, turns[each.communicator, rank]))
            if each.is_root:
                roots[instances[-1]] = rank
        for each, instance in zip(self.collectives, instances, strict=True):
            timeline, call, operation = self.of[each.location], each.call, operation_of(each.call.name)
            is_rooted = operation in (*FROM_ROOT, *TO_ROOT)
            if operation is None or (is_rooted and instance not in roots):
                continue
            details = operation, roots[instance] if is_rooted else NONE, each.sent_bytes, each.received_bytes
            timeline.insert(call.enter_place + 1, call.enter_ns, Kind.COLLECTIVE_BEGIN)
            timeline.insert(call.leave_place - 1, call.leave_ns, Kind.COLLECTIVE_END, each.communicator, details)


def operation_of(call_name: str) -> Operation | None:
    """The operation of a blocking collective call."""
    name = call_name.upper().removeprefix("MPI_")
    if re.fullmatch("(COMM|CART|GRAPH)_(DUP|SPLIT|CREATE|SUB)(_TYPE)?", name):
        return Operation.CREATE_HANDLE
    return Operation.DESTROY_HANDLE if name == "COMM_FREE" else Operation.__members__.get(name)


def _complete_sends(timeline: Timeline, sends: list[tuple[Call, int]]) -> None:
    """Where a file does not say, a send completes in the next MPI_Waitall, or an MPI_Wait that receives nothing."""
    done = 0
    for call in timeline.calls:
        is_free_wait = call.name in ("mpi_wait", "mpi_waitany") and _COMPLETING not in call.uses
        end = len(sends) if call.name == "mpi_waitall" else min(done + is_free_wait, len(sends))
        while done < end and sends[done][0].enter_place < call.enter_place:
            timeline.insert(call.leave_place - 1, call.leave_ns, Kind.ISEND_COMPLETE, 0, (0, 0, 0, sends[done][1]))
            done += 1


def stack_changes(trace: Trace, location: int) -> Iterator[tuple[int, int, bool]]:
    """A thread's regions as a viewer stacks them: each event, visit, and whether it is pushed or popped.

    Regions must nest on their thread, so a task's are popped when it is suspended and pushed when it goes on.
    """
    first, end = trace.events.starts[location : location + 2]
    kinds, running = trace.events.kind[first:end].tolist(), trace.running[first:end].tolist()
    parent, task = trace.visits.parent, trace.visits.task
    stack: list[int] = []
    for event, (kind, visit) in enumerate(zip(kinds, running, strict=True), first):
        if kind == Kind.ENTER:
            stack.append(visit)
            yield event, visit, True
        elif kind == Kind.LEAVE:
            yield event, stack.pop(), False
        elif kind in (Kind.TASK_SWITCH, Kind.TASK_COMPLETE) and stack[-1:] != [visit]:
            resumed = []
            while visit != NONE and task[visit] != NONE:
                resumed.append(visit)
                visit = int(parent[visit])
            while stack and task[stack[-1]] != NONE:
                yield event, stack.pop(), False
            for visit in reversed(resumed):
                stack.append(visit)
                yield event, visit, True

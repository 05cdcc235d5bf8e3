"""How Python's threads share a model, whose workers each serve one caller at a time."""

import os
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import TypeVar, cast

_Worker = TypeVar("_Worker")

# Held by whoever may be inside a lock of the extension's or of Cairo's: planning a network, loading
# a module, or drawing. A fork waits for it, or else the child could inherit one that stays locked.
no_fork = threading.RLock()
os.register_at_fork(
    before=no_fork.acquire, after_in_parent=no_fork.release, after_in_child=no_fork.release
)


class Seat:
    """One caller's workers: of each kind, that which was last used."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._workers: dict[object, tuple[Hashable, object]] = {}

    def worker(self, kind: Callable[..., _Worker], *arguments: Hashable) -> _Worker:
        """The result of `kind(*arguments)`, which is made again only if the arguments change."""
        if kind not in self._workers or self._workers[kind][0] != arguments:
            self._workers.pop(kind, None)  # first, so that both never take memory
            with no_fork:
                self._workers[kind] = (arguments, kind(*arguments))
        return cast("_Worker", self._workers[kind][1])

    def dismiss(self, *kinds: object) -> None:
        for kind in kinds:
            self._workers.pop(kind, None)


class Seats:
    """Lets so many callers work at once, and the others in turn."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._furnish()

    def _furnish(self) -> None:
        self._seats = [Seat() for _ in range(self._count)]
        # Whoever waits for a seat holds this, so that a thread in a loop cannot take its own again.
        self._door = threading.Lock()
        self._waits = 0
        self._process = os.getpid()

    @contextmanager
    def take(self) -> Iterator[Seat]:
        if self._process != os.getpid():
            # A fork leaves the workers' threads behind, and those that held the locks.
            with no_fork:
                if self._process != os.getpid():
                    self._furnish()
        with self._door:
            seat = next((free for free in self._seats if not free.lock.locked()), None)
            if seat is None:
                self._waits += 1
                seat = self._seats[self._waits % self._count]
            seat.lock.acquire()
        try:
            yield seat
        finally:
            seat.lock.release()

"""Waits for native runs in an event loop, with no thread."""

import asyncio
import itertools
from collections.abc import Callable
from weakref import WeakKeyDictionary

from hexrun import _native


class Inbox:
    """The runs that one event loop waits for. It watches one descriptor while there are any."""

    def __init__(self) -> None:
        self.native = _native.Inbox()
        self.numbers = itertools.count()
        self.waiting: dict[int, asyncio.Event] = {}

    def expect(self, number: int) -> asyncio.Event:
        if not self.waiting:
            asyncio.get_running_loop().add_reader(self.native.descriptor(), self.deliver)
        self.waiting[number] = asyncio.Event()
        return self.waiting[number]

    def deliver(self) -> None:
        for number in self.native.take():
            self.waiting.pop(number).set()
        if not self.waiting:
            asyncio.get_running_loop().remove_reader(self.native.descriptor())


INBOXES: WeakKeyDictionary[asyncio.AbstractEventLoop, Inbox] = WeakKeyDictionary()


async def ended(start: Callable[[_native.Inbox, int], _native.AsyncRun]) -> _native.AsyncRun:
    """Starts a run. A task that is cancelled ends only once the run has let go of its arrays."""
    loop = asyncio.get_running_loop()
    inbox = INBOXES.get(loop) or INBOXES.setdefault(loop, Inbox())
    number = next(inbox.numbers)
    run = start(inbox.native, number)
    end = inbox.expect(number)
    try:
        await end.wait()
    except asyncio.CancelledError:
        run.cancel()
        await end.wait()
        raise
    return run

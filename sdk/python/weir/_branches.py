"""Keeps a replay of code that runs side by side in order, so that its output is right."""

import asyncio
from typing import Any

from ._output import Output

# asyncio can't say when it is idle. Each level of gather or TaskGroup takes two or three turns.
_TURNS = 32


class Branches:
    """Every branch repeats what it has emitted before any of them passes a mark and ends the replay."""

    def __init__(self, output: Output, facts: dict[str, Any]) -> None:
        self._output, self._facts = output, facts
        self._reads: dict[str, asyncio.Future[None]] = {}  # Of stored steps and waits, by key.

    def begin_read(self, key: str) -> None:
        if self._output.is_replaying:
            self._reads[key] = asyncio.get_running_loop().create_future()

    def end_read(self, key: str) -> None:
        if read := self._reads.pop(key, None):
            read.set_result(None)

    async def catch_up(self, to_marks: bool = False) -> None:
        """Lets the other branches replay up to their marks, or past them."""
        output = self._output
        while output.is_replaying and "overlaps" in self._facts:
            await self.let_run()
            reads = [x for key, x in self._reads.items() if not (to_marks and key in output.marks)]
            if not reads:
                return
            await asyncio.wait(reads)

    async def let_run(self) -> None:
        """Lets the other branches emit what follows from the steps and waits that they have passed."""
        if self._output.is_used and "overlaps" in self._facts:
            for _ in range(_TURNS):
                await asyncio.sleep(0)

"""A cell's key: a digest of its problem, settings, budget and seed, and of the code that runs."""

import hashlib
import uuid
from typing import Any

from dynaq.core.settings import Settings
from dynaq.experiments.cell import Cell
from dynaq.experiments.content import Content, source_digest


class Keys:
    """Makes the keys of one sweep, and reads each problem and class only once.

    `unreadable` names what could not be read. A cell that reaches it gets a key that is never used
    again, since nothing would show that it had changed.
    """

    def __init__(self) -> None:
        self.unreadable: str | None = None
        self._known: dict[int, tuple[str, object]] = {}

    def of(self, cell: Cell) -> str:
        parts = (
            source_digest("dynaq.experiments.columns"),
            self._digest(cell.problem),
            self._digest(cell.settings),
            self._digest(cell.checkpoints),
            tuple(cell.budget),
            cell.seed,
        )
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]

    def _digest(self, value: Any) -> object:
        if type(value) in (type(None), bool, int, float, str):
            return value
        if isinstance(value, Settings):
            fields = [(name, self._digest(item)) for name, item in sorted(vars(value).items())]
            return self._digest(type(value)), fields
        if id(value) not in self._known:
            content = Content(value)
            self.unreadable = self.unreadable or content.unreadable
            digest = uuid.uuid4().hex if content.unreadable else content.digest
            self._known[id(value)] = digest, value
        return (self._known[id(value)][0],)

"""A priority queue of small integers, in which each is queued at most once."""

from typing import NamedTuple

import numpy as np

from dynaq.core.arrays import Ints, Records, counters
from dynaq.core.parts import as_int, part

ENTRY = np.dtype([("priority", "f8"), ("ticket", "i8"), ("item", "u4")], align=True)
SIZE, TICKETS = range(2)


@part
class Heap(NamedTuple):
    """The highest priority comes out first, and among equal ones that which has stood longest."""

    entries: Records  # A binary heap whose root is at 1.
    slot_of: Ints  # Each item's place in `entries`, or 0.
    counts: Ints

    def size(self) -> int:
        return self.counts[SIZE]

    def top_priority(self) -> float:
        """The priority of the item that `pop` would return, or 0 if there is none."""
        return self.entries[1]["priority"] if self.size() else 0.0

    def priority(self, item: int) -> float:
        """The priority of `item`, or 0 if it is not queued."""
        slot = self.slot_of[item]
        return self.entries[slot]["priority"] if slot else 0.0

    def push(self, item: int, priority: float) -> None:
        """Queue `item`. If it is queued already, it keeps the higher of the two priorities."""
        slot = as_int(self.slot_of[item])
        if slot == 0:
            self.counts[SIZE] = slot = self.size() + 1
        elif priority <= self.entries[slot]["priority"]:
            return
        while slot > 1 and self.entries[slot >> 1]["priority"] < priority:
            self.move(slot >> 1, slot)
            slot >>= 1
        self.counts[TICKETS] += 1
        entry = self.entries[slot]
        entry["priority"], entry["ticket"], entry["item"] = priority, self.counts[TICKETS], item
        self.slot_of[item] = slot

    def pop(self) -> int:
        """Remove and return the first item. The heap must not be empty."""
        item, last, slot = as_int(self.entries[1]["item"]), self.size(), 1
        while 2 * slot < last:
            child = 2 * slot
            child += self.precedes(child + 1, child)
            if child == last or self.precedes(last, child):
                break
            self.move(child, slot)
            slot = child
        self.move(last, slot)
        self.counts[SIZE] = last - 1
        self.slot_of[item] = 0
        return item

    def precedes(self, slot: int, other: int) -> bool:
        a, b = self.entries[slot], self.entries[other]
        older = (a["priority"] == b["priority"]) & (a["ticket"] < b["ticket"])
        return (a["priority"] > b["priority"]) | older

    def move(self, source: int, slot: int) -> None:
        self.entries[slot] = self.entries[source]
        self.slot_of[self.entries[slot]["item"]] = slot


def new_heap(items: int) -> Heap:
    """An empty heap for the integers below `items`."""
    return Heap(np.zeros(items + 1, ENTRY), np.zeros(items, np.uint32), counters(2))


def in_order(heap: Heap) -> Records:
    """A copy of the entries, in the order in which they would come out."""
    entries = heap.entries[1 : heap.size() + 1]
    return entries[np.lexsort((entries["ticket"], -entries["priority"]))]

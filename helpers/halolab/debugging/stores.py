"""Where the stores to an array went, for questions about a cell that none of them reached."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from halolab.debugging.history import STORED, Cell, Run, Value
from halolab.simulator.memory import Region
from halolab.simulator.tape import Write
from halolab.simulator.values import Array, spread


class Stores(NamedTuple):
    """Those of one launch to one array. Each field has an element for each thread's store."""

    run: Run
    times: Array
    blocks: Array
    threads: Array
    offsets: Array
    widths: Array
    are_atomic: Array

    def counts(self, size: int, item: int) -> Array:
        """How many cover each element of `item` bytes, in an array of `size` bytes."""
        edges = np.zeros(size // item + 2, int)
        np.add.at(edges, self.offsets // item, 1)
        np.add.at(edges, -(-(self.offsets + self.widths) // item), -1)
        return edges.cumsum()[: size // item]

    def nearest(self, offset: int) -> list[Value]:
        """For each line, the store that came nearest to an offset. The nearest is first."""
        order = np.argsort(np.abs(self.offsets + self.widths / 2 - offset), kind="stable")
        _, firsts = np.unique(self.times[order], return_index=True)
        found: dict[object, Value] = {}
        for i in order[np.sort(firsts)]:
            time, block, thread, width = (int(each[i]) for each in (*self[1:4], self.widths))
            if not (reached := self.run.reach(time, block, thread, 0, width)):
                break
            found.setdefault(reached[0].location, reached[0])
            if self.blocks.min() < self.blocks.max():
                break  # each further one could need another block on the tape
        return list(found.values())


def _writes(run: Run, region: Region, reader: Value | None) -> list[Write]:
    batch = None if region.space == "global" or reader is None else reader.entry.rows.batch.first
    lists = (each for key, each in run.tape.writes.items() if key[:2] == (region.base, batch))
    return list({id(write): write for each in lists for write in each}.values())


def to(run: Run, region: Region, reader: Value | None = None) -> Stores:
    """In shared memory, those of the reader's block, and in local memory its own."""
    columns = [np.zeros((6, 0), int)]
    for write in (each for each in _writes(run, region, reader) if each.kind != "unset"):
        blocks = write.batch.block_ids.ravel()
        if reader and region.space != "global":
            blocks = np.array(list(reader.entry.rows.of_block))
        mask = spread(write.mask, (len(blocks), write.batch.threads))
        if reader and region.space != "global":
            mask = mask & (blocks[:, None] == reader.block)
        if reader and region.space == "local":
            mask = mask & (np.arange(write.batch.threads) == reader.thread)
        rows, threads = np.nonzero(mask)
        offsets = spread(write.offsets, mask.shape)[mask]
        fields = write.time, blocks[rows], threads, offsets, write.width, write.kind == "atomic"
        columns.append(np.array(np.broadcast_arrays(*fields)))
    return Stores(run, *np.concatenate(columns, axis=1))


def in_any_launch(run: Run, region: Region) -> Iterator[Stores]:
    """Those to a global array, by this launch and then by earlier ones."""
    for each in reversed(run.history.runs[: run.number + 1]):
        for same in each.at_first.regions:
            is_same = same.space == "global" and each.home(same) == run.home(region)
            if is_same and len((found := to(each, same)).times):
                yield found


def declaration(cell: Cell, reader: Value) -> Value | None:
    """The call that says that a local variable has no value."""
    assert cell.region
    for write in _writes(cell.run, cell.region, reader):
        covers = write.kind == "unset" and 0 <= cell.offset - write.offsets.item() < write.width
        if covers and write.time <= reader.time:
            return reader._replace(time=write.time - 1)
    return None


def first_miss(run: Run, region: Region | None = None) -> Value | None:
    """Among the blocks on the tape, a store that was aimed at an array and fell outside it.

    With no array, any load or store that had a bad address.
    """
    for time, entry in enumerate(run.tape.entries):
        for access in (each for each in entry.accesses if each.kind != "load" or not region):
            if any(done is access.mask for done in access.done):
                continue
            missed = access.mask & (region.surrounds(access.addresses) if region else True)
            for done in access.done:
                missed = missed & ~done
            if missed.any():
                row, thread = divmod(int(missed.argmax()), missed.shape[1])
                block, slot = list(entry.rows.of_block)[row], 0 if access.kind == "load" else STORED
                return Value(run, time, block, thread, slot, 0, access.width)
    return None

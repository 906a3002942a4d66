"""What the language manual says of slices, windows and `parallel`, over NumPy arrays.

Padding and unwritten elements are NaN. A program to which the manual gives no one result raises
Undefined.
"""

import contextlib
from dataclasses import dataclass

import numpy as np

COLUMNS = 128


class Undefined(Exception):
    pass


@dataclass(frozen=True)
class View:
    """`rows` rows of a buffer from `start`, of which those before `end` are inside every slice."""

    buffer: str
    start: int
    rows: int
    end: int

    def part(self, offset, rows):
        start = self.start + offset
        return View(self.buffer, start, rows, min(self.end, start + rows))

    def inside(self):
        return {(self.buffer, row) for row in range(self.start, self.end)}


@dataclass
class Log:
    read: set
    written: set
    in_flight: set  # written back by a pipeline that has not ended


class Memory:
    def __init__(self, buffers):
        self.buffers = {name: array.copy() for name, array in buffers.items()}
        self.logs = []

    def allocate(self, name, rows):
        """A new buffer, whatever its name has stood for."""
        name = f"{name}#{len(self.buffers)}"
        self.buffers[name] = np.full((rows, COLUMNS), np.nan)
        return View(name, 0, rows, rows)

    def note(self, view, kind):
        for log in self.logs:
            if log.in_flight & view.inside():
                raise Undefined
            getattr(log, kind).update(view.inside())

    def read(self, view):
        self.note(view, "read")
        tile = np.full((view.rows, COLUMNS), np.nan)
        tile[: view.end - view.start] = self.buffers[view.buffer][view.start : view.end]
        return tile

    def write(self, view, tile):
        self.note(view, "written")
        self.buffers[view.buffer][view.start : view.end] = tile[: view.end - view.start]

    @contextlib.contextmanager
    def logging(self):
        self.logs.append(Log(set(), set(), set()))
        yield self.logs[-1]
        self.logs.pop()

    def parallel(self, steps, run_step):
        """No step may touch what another writes."""
        read, written = set(), set()
        for step in range(steps):
            with self.logging() as log:
                run_step(step)
            if log.written & (read | written) or log.read & written:
                raise Undefined
            read |= log.read
            written |= log.written

    def pipeline(self, steps, windows, is_pipelined, run_step):
        """`windows` has a direction and a function from the step to the view for each.

        The copies of a pipelined one may run at any time from its start, or up to its end.
        """
        copies = [None] * len(windows)
        with self.logging() as log:
            for step in range(steps):
                for i, (direction, place) in enumerate(windows):
                    if step > 0 and place(step) == place(step - 1):
                        continue
                    copies[i] = self.allocate("window", place(step).rows)
                    if direction == "out":
                        continue
                    if is_pipelined and log.written & place(step).inside():
                        raise Undefined
                    self.write(copies[i], self.read(place(step)))
                run_step(step, copies)
                for copy, (direction, place) in zip(copies, windows, strict=True):
                    if direction != "in" and (step == steps - 1 or place(step) != place(step + 1)):
                        self.write(place(step), self.read(copy))
                        log.in_flight |= place(step).inside() if is_pipelined else set()

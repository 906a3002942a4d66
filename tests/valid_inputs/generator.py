"""What the two generators share: seeded scalars, and statements that nest.

A generated kernel takes `n`, three small integers. Its statements are mostly right. Now and then
one is spoilt in a way that depends on `n`, so that most programs fail for just some inputs.
"""

import contextlib
import itertools
import random

RANGES = (4, 3, 2)
INPUTS = list(itertools.product(*map(range, RANGES)))  # an input's place here is its bit in a mask
SLOTS = 4  # of each buffer


class Generator:
    """A subclass gives the forms of scalars and conditions, and `statements`, a list of methods."""

    scalar_forms = ()
    condition_forms = ()
    statements = ()
    closer = None

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.spoil_rate = self.random.choice([0.02, 0.06, 0.15])
        self.lines = []
        self.depth = 1
        self.scalars = ["n[0]", "n[1]", "n[2]"]
        self.names = itertools.count()
        self.budget = self.random.randint(2, 9)
        # Each program keeps to a few kinds of statement, which then meet each other.
        self.kinds = self.random.sample(self.statements, self.random.randint(3, 7))

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, rate):
        return self.random.random() < rate

    def spoils(self):
        return self.chance(self.spoil_rate)

    def name(self, stem):
        return f"{stem}{next(self.names)}"

    def emit(self, line):
        self.lines.append("    " * self.depth + line)

    def fill(self, form, depth):
        return form.format(
            a=self.scalar(depth),
            b=self.scalar(depth),
            c=self.condition(depth) if "{c}" in form else "",
            k=self.random.randint(1, 3),
        )

    def scalar(self, depth=2):
        """Never a constant, and seldom negative."""
        if depth == 0 or self.chance(0.4):
            return self.pick(*self.scalars)
        return f"({self.fill(self.pick(*self.scalar_forms), depth - 1)})"

    def condition(self, depth=1):
        return f"({self.fill(self.pick(*self.condition_forms), depth)})"

    def below(self, limit):
        if self.spoils():
            return self.scalar()
        if self.chance(0.25):  # a front end would refuse a constant that is out of range
            return f"({self.random.randrange(limit)} + n[0] * 0)"
        return f"(abs({self.scalar()}) % {limit})"

    def or_spoilt(self, right, limit):
        return self.below(limit) if self.spoils() else right

    @contextlib.contextmanager
    def block(self, *head, scalars=(), tail=None):
        for line in head:
            self.emit(line)
        self.depth += 1
        outer, self.scalars = self.scalars, [*self.scalars, *scalars, *scalars]
        yield
        self.scalars = outer
        self.depth -= 1
        if tail or self.closer:
            self.emit(tail or self.closer)

    def body(self, most=2):
        for _ in range(self.random.randint(1, most)):
            if self.budget > 0:
                self.budget -= 1
                self.pick(*self.kinds)(self)

    def finish_body(self):
        while self.budget > 0:
            self.body()

"""Kernels that move data: aliases, slices of slices, windows, scratch and scopes.

Each statement is made twice, as text and as a function over memory_model. Statements are drawn
freely, and kept if the model gives them one result.
"""

import random
from dataclasses import dataclass, replace

import numpy as np

from tests.generated.case import HOPPER, Case
from tests.generated.memory_model import COLUMNS, Memory, Undefined, View

MODULUS = 251


@dataclass(frozen=True)
class Reference:
    name: str
    rows: int
    is_array: bool = False  # or a slice of one: an access may hang over its end
    can_write: bool = True


@dataclass(frozen=True)
class Scope:
    references: tuple
    indices: tuple = ()  # (name, steps)
    in_parallel: bool = False

    def add(self, *references, index=None):
        indices = (*self.indices, index) if index else self.indices
        return replace(self, references=self.references + references, indices=indices)


def sequence(statements):
    def run(memory, names):
        for _, run_statement in statements:
            run_statement(memory, names)

    return "\n".join(text for text, _ in statements), run


class Generator:
    def __init__(self, seed):
        self.dice = random.Random(seed)
        # Hopper cuts tall tiles among blocks, unless the kernel has scratch.
        self.unit = 32 if seed % 4 == 3 else 8
        self.has_scratch = self.unit == 8 and seed % 4 != 2
        self.tile = self.unit * self.dice.choice([1, 2, 2, 2])
        self.names = 0

    def new_name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def pick(self, references):
        """Prefers what was declared last."""
        weights = [1.5**i for i in range(len(references))]
        return self.dice.choices(references, weights)[0]

    def place(self, reference, indices):
        """A tile of the reference."""
        last = reference.rows - (1 if reference.is_array else self.tile)
        forms = [("0", 0, lambda _: 0)]
        for i, steps in indices:
            forms += [(i, steps - 1, lambda names, i=i: names[i])] * 4
            forms += [(f"{i} / 2", (steps - 1) // 2, lambda names, i=i: names[i] // 2)]
            forms += [(f"({steps - 1} - {i})", steps - 1, lambda n, i=i, s=steps: s - 1 - n[i])]
        text, most, count = self.dice.choice([f for f in forms if f[1] * self.tile <= last])
        first = self.dice.randrange(0, last - most * self.tile + 1, self.unit)
        return (
            f"{reference.name}[{text} * {self.tile} + {first} +: {self.tile}]",
            lambda names: names[reference.name].part(count(names) * self.tile + first, self.tile),
        )

    def assignment(self, scope, target=None):
        usable = [r for r in scope.references if scope.in_parallel or not r.is_array]
        is_first = target is not None
        writable = [r for r in usable if r.can_write]
        if not writable:
            return sequence([])
        target = target or self.pick(writable)
        to, find_target = self.place(target, scope.indices)
        sources = [r for r in usable if not (is_first and r == target)] or [target]
        (a, find_a), (b, find_b) = (self.place(self.pick(sources), scope.indices) for _ in "ab")
        mixes_rows = self.dice.random() < 0.25
        number = self.dice.randrange(MODULUS)

        def run(memory, names):
            first, second = memory.read(find_a(names)), memory.read(find_b(names))
            if mixes_rows:
                second = second.sum(0, keepdims=True)
            memory.write(find_target(names), (3 * first + second + number) % MODULUS)

        second = f"reduce_sum({b}, 0)" if mixes_rows else b
        return f"{to} = (3 * {a} + {second} + {number}) % {MODULUS}", run

    def branch(self, scope, depth):
        index, steps = self.dice.choice(scope.indices)
        chosen = self.dice.randrange(steps)
        text, run_body = self.block(scope, depth)

        def run(memory, names):
            if names[index] != chosen:
                run_body(memory, names)

        return f"if {index} != {chosen} {{\n{text}\n}}", run

    def scoped_scratch(self, scope, depth):
        scratch = Reference(self.new_name("t"), self.tile)
        inner = scope.add(scratch)
        text, run_body = sequence([self.assignment(inner, scratch), self.block(inner, depth)])

        def run(memory, names):
            run_body(memory, {**names, scratch.name: memory.allocate(scratch.name, self.tile)})

        return f"if true {{\nscratch {scratch.name}: i32[{self.tile}, {COLUMNS}]\n{text}\n}}", run

    def parallel(self, scope, depth):
        index, steps = self.new_name("p"), self.dice.choice([1, 1, 2, 3])
        text, run_body = self.block(
            replace(scope.add(index=(index, steps)), in_parallel=True), depth
        )

        def run(memory, names):
            memory.parallel(steps, lambda step: run_body(memory, {**names, index: step}))

        return f"parallel {index} in {steps} {{\n{text}\n}}", run

    def pipeline(self, scope, depth):
        index, steps = self.new_name("k"), self.dice.randint(1, 3)
        inner = scope.add(index=(index, steps))
        directions = self.dice.choices(["in", "out", "inout"], k=self.dice.randint(1, 3))
        windows = [
            Reference(self.new_name("w"), self.tile, can_write=d != "in") for d in directions
        ]
        places = [
            self.place(
                self.pick(
                    [r for r in scope.references if r.is_array and (r.can_write or d == "in")]
                ),
                inner.indices,
            )
            for d in directions
        ]
        inner = inner.add(*windows)
        filled = [w for w, d in zip(windows, directions, strict=True) if d == "out"]
        text, run_body = sequence(
            [*(self.assignment(inner, window) for window in filled), self.block(inner, depth)]
        )
        option = self.dice.choice(["", "buffers 3", "unpipelined"])

        def run(memory, names):
            def run_step(step, copies):
                bound = {window.name: copy for window, copy in zip(windows, copies, strict=True)}
                run_body(memory, {**names, index: step, **bound})

            finders = [
                (direction, lambda step, find=find: find({**names, index: step}))
                for direction, (_, find) in zip(directions, places, strict=True)
            ]
            memory.pipeline(steps, finders, option != "unpipelined", run_step)

        bindings = ", ".join(
            f"{'' if direction == 'in' else direction} {window.name} = {place}".strip()
            for direction, window, (place, _) in zip(directions, windows, places, strict=True)
        )
        return f"pipeline {index} in {steps} ({bindings}) {option} {{\n{text}\n}}", run

    def statement(self, scope, depth):
        if depth == 0 or self.dice.random() < 0.5:
            return self.assignment(scope)
        forms = [self.pipeline, self.pipeline, self.branch]
        forms += [self.scoped_scratch] if self.unit == 8 else []
        return self.dice.choice(forms)(scope, depth - 1)

    def block(self, scope, depth):
        return sequence([self.statement(scope, depth) for _ in range(self.dice.randint(1, 2))])

    def slice_of(self, reference, names):
        rows = self.unit * self.dice.choice([3, 5])
        first = self.dice.randrange(0, reference.rows - rows + 1, self.unit)
        name = self.new_name("v")
        names[name] = names[reference.name].part(first, rows)
        text = f"let {name} = {reference.name}[{first} +: {rows}]"
        return text, replace(reference, name=name, rows=rows)

    def defined_statement(self, scope, buffers, names):
        """One that changes something, and the buffers after it."""
        form = self.dice.choice([self.parallel, self.parallel, self.pipeline])
        while True:
            text, run = form(scope, self.dice.randint(0, 2))
            memory = Memory(buffers)
            try:
                run(memory, names)
            except Undefined:
                continue
            after = {name: memory.buffers[name] for name in buffers}
            is_defined = not any(np.isnan(array).any() for array in after.values())
            if is_defined and any((after[name] != buffers[name]).any() for name in buffers):
                return text, after


def generate(seed):
    generator = Generator(seed)
    rows = 7 * generator.unit
    shape = f"i32[{rows}, {COLUMNS}]"
    rng = np.random.default_rng(seed)
    inputs = [rng.integers(0, MODULUS, (rows, COLUMNS), np.int32) for _ in range(3)]
    buffers = {name: array.astype(np.float64) for name, array in zip("wyz", inputs, strict=True)}
    buffers["s"] = np.indices((rows, COLUMNS))[0].astype(np.float64)
    names = {name: View(name, 0, rows, rows) for name in buffers}
    names["x"] = names["y"]
    arrays = [Reference(name, rows, is_array=True, can_write=name in "yz") for name in "wxzy"]
    lines, outputs = [], f"y: {shape} aliases x, z: {shape} aliases u"
    for array in generator.dice.sample(arrays, 2):
        text, view = generator.slice_of(array, names)
        lines.append(text)
        arrays.append(view)
    if generator.has_scratch:
        lines += [f"scratch s: {shape}", f"s[...] = iota({shape}, 0)"]
        arrays.insert(generator.dice.randint(0, len(arrays)), Reference("s", rows))
    for _ in range(generator.dice.randint(1, 3)):
        text, buffers = generator.defined_statement(Scope(tuple(arrays)), buffers, names)
        lines.append(text)
    if generator.has_scratch:
        lines.append("parallel i in 7 { kept[i * 8 +: 8] = s[i * 8 +: 8] }")
        outputs += f", kept: {shape}"
    body = "\n".join(lines)
    text = f"kernel k(w: {shape}, x: {shape}, u: {shape})\n -> ({outputs}) {{\n{body}\n}}\n"
    expected = [
        buffers[name].astype(np.int32) for name in ("yzs" if generator.has_scratch else "yz")
    ]
    return Case(
        text, inputs, expected, [("tpu_v5p" if seed % 3 else "tpu_v6e", "machine"), *HOPPER]
    )

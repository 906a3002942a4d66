"""Seeded `.tes` kernels. The parameter VALID has a bit for each input that is valid."""

from tests.valid_inputs.generator import RANGES, SLOTS, Generator

TILE = "f32[8, 128]"


class TesGenerator(Generator):
    closer = "}"
    scalar_forms = (
        "{a} + {b}", "{a} + {k}", "{a} - {b}", "{a} * {b}", "{a} * {k}", "{a} / {k}", "{a} % {k}",
        "{a} / ({b} * {b} + 1)", "min({a}, {b})", "max({a}, {k})", "{a} & {k}", "{a} | {b}",
        "{a} ^ {b}", "{a} << 1", "{a} >> ({b} & 3)", "where({c}, {a}, {b})", "cdiv({a}, {k})",
        "n[abs({a}) % 3]", "cell[abs({a}) % 2]", "i32(u32({a} - 1) % u32({k}))",
    )  # fmt: skip
    condition_forms = (
        "{a} < {b}", "{a} == {k}", "{a} != {b}", "{a} >= {k}", "{a} > 0 && {b} < {k}",
        "{a} == 0 || {b} == 1", "u32({a} - 1) < u32({k})",
    )  # fmt: skip

    def buffer(self):
        return self.pick(*self.buffers)

    def rows(self, array, start, count):
        return f"{array}[{start} +: {count}]"

    def extent(self):
        """A start and a size that fit the slots."""
        start, count = self.name("start"), self.name("count")
        self.emit(f"let {start} = {self.below(SLOTS)}")
        self.emit(f"let {count} = min(abs({self.scalar()}), {SLOTS + self.spoils()} - {start})")
        return start, count

    def guarded(self, condition, line):
        with self.block(f"if {condition} {{"):
            self.emit(line)

    def a_copy(self):
        start, count = self.extent()
        sides = [self.pick("x", "x", self.own), self.buffer()]
        if sides[0] != "x" and self.chance(0.7):
            sides.reverse()
        semaphore = self.below(3)
        ends = ", ".join(self.rows(side, self.or_spoilt(start, SLOTS), count) for side in sides)
        condition = self.pick("true", "true", self.condition())
        name = self.name("which")
        self.emit(f"let {name} = {semaphore}")
        taken = self.name("taken")
        self.emit(f"let {taken} = {condition}")
        self.guarded(taken, f"start(copy({ends}, done[{name}]))")
        if self.chance(0.5):
            self.body()
        awaited = self.rows(sides[1], 0, self.or_spoilt(count, SLOTS))
        source = awaited.replace(sides[1], sides[0], 1)
        wait = f"wait(copy({source}, {awaited}, done[{self.or_spoilt(name, 3)}]))"
        self.guarded(self.condition() if self.spoils() else taken, wait)

    def a_fetch_ahead(self):
        count, i, buffer = self.name("count"), self.name("i"), self.buffer()
        self.emit(f"let {count} = {self.below(SLOTS + 1)}")

        def fetch(step):
            slot = f"({step}) % {2 - self.spoils()}"
            return f"copy(x[{step}], {buffer}[{slot}], done[({step}) % 2])"

        self.guarded(f"{count} > {-self.spoils()}", f"start({fetch(0)})")
        with self.block(f"for {i} in {count} {{", scalars=[i]):
            self.guarded(f"{i} + 1 < {count}", f"start({fetch(i + ' + 1')})")
            self.emit(f"wait({fetch(i)})")
            self.emit(f"acc += {buffer}[{self.or_spoilt(i + ' % 2', 2)}]")

    def a_masked_read(self):
        buffer, count = self.buffer(), self.name("count")
        self.emit(f"let {count} = {self.below(SLOTS + 1)}")
        self.emit(f"sync_copy({self.rows('x', 0, count)}, {self.rows(buffer, 0, count)})")
        mask = f"iota(i32[{SLOTS}, 8, 128], 0) < {self.or_spoilt(count, SLOTS + 1)}"
        kept = f"where({mask}, {buffer}, 0.0)"
        self.emit(f"acc += reduce_sum({kept}, 0, keepdims = false)")

    def tile(self):
        value = f"load({self.buffer()}[{self.below(SLOTS)}])"
        other = f"load({self.buffer()}[{self.below(SLOTS)}])"
        axis = self.pick(0, 1)
        return self.pick(
            value,
            f"where({self.condition()}, {value}, acc)",
            f"where(iota(i32[8, 128], {axis}) < {self.scalar()} - 1, {value}, 0.0)",
            f"where(iota(i32[8, 128], 0) > {self.scalar()} * 4, {value} * {other}, 1.0)",
            f"concat([acc[0:4], {value}[4:8]], 0)",
            f"acc + reduce_max({value}, {axis})",
            f"dot({value}, full(f32[128, 128], 1.0))",
        )

    def a_read(self):
        self.emit(f"acc += {self.tile()}")

    def a_write(self):
        self.emit(f"{self.buffer()}[{self.below(SLOTS)}] = {self.pick('acc', self.tile())}")

    def a_reset(self):
        mask = f"iota(i32[8, 128], {self.pick(0, 1)}) >= {self.scalar()} * {self.pick(4, 64)}"
        self.emit(f"acc = where({mask}, acc, 0.0)")

    def a_cell(self):
        self.emit(f"cell[{self.below(2)}] = {self.scalar()} % 5")

    def a_stray_load(self):
        """Out of range or undefined for some inputs, which matters only if it is used."""
        name = self.name("stray")
        value = self.pick(f"n[{self.scalar()}]", f"7 / {self.scalar()}", f"spare[{self.below(2)}]")
        self.emit(f"let {name} = {value}")
        used = self.pick(f"where({self.condition()}, {name}, 1)", f"{name} & (0 - n[2])")
        self.guarded(f"({used}) > 0", f"spare[{self.below(2)}] = 1")

    def a_signal(self):
        amount, name = self.name("amount"), self.name("which")
        self.emit(f"let {amount} = abs({self.scalar()}), {name} = {self.below(2)}")
        self.emit(f"signal(ready[{name}], {amount})")
        self.body(1)
        self.emit(f"wait(ready[{self.or_spoilt(name, 2)}], {self.or_spoilt(amount, 1)})")

    def a_branch(self):
        with self.block(f"if {self.condition()} {{", tail="} else {"):
            self.body()
        with self.block():
            self.body()

    def a_loop(self):
        i = self.name("i")
        bounds = f"{self.below(3)}..{self.below(5)} step {self.pick(1, 1, 2)}"
        with self.block(f"for {i} in {bounds} {{", scalars=[i]):
            self.body()

    def a_while(self):
        left = self.name("left")
        self.emit(f"var {left} = {self.below(5)}")
        with self.block(f"while {left} > 0 && {left} < 9 {{", scalars=[left]):
            self.body()
            self.emit(f"{left} -= 1 + n[2]")
        self.scalars.append(left)

    def a_scope(self):
        name = self.name("inner")
        with self.block(f"if {self.condition()} {{"):
            self.emit(f"scratch {name}: f32[{SLOTS}, 8, 128]")
            self.buffers.append(name)
            self.body(3)
            self.buffers.pop()

    def a_pipeline(self):
        i, array = self.name("i"), self.own
        first = self.pick(i, f"n[{i} % 3]", f"{i} / 2", f"{i} + n[2]")
        second = self.pick(i, i, f"{i} / 2", f"n[{i} % 3]")
        windows = f"a = x[{first}] buffers {self.pick(1, 2, 3)}, out o = {array}[{second}]"
        with self.block(f"pipeline {i} in abs(n[0] {self.pick('', '- n[1]')}) ({windows}) {{"):
            self.guarded(self.condition() if self.spoils() else "true", "o[...] = a + 1.0")

    def a_control(self):
        start, count = self.extent()
        view = self.rows(self.buffer(), start, count)
        self.emit(self.pick(f"assume_unwritten({view})", f"pretend({view})",
                            f"pretend(writes = [{view}])"))  # fmt: skip

    statements = (
        a_copy, a_copy, a_copy, a_fetch_ahead, a_masked_read, a_read, a_read, a_write, a_reset,
        a_cell, a_stray_load, a_signal, a_branch, a_loop, a_while, a_scope, a_pipeline, a_control,
    )  # fmt: skip

    def kernel_body(self, cores):
        self.buffers = ["u", "v"]
        self.scalars = self.scalars[:3]
        shape = f"f32[{SLOTS}, 8, 128]"
        self.emit(f"scratch u: {shape}, v: {shape}, cell: i32[2] in SMEM, spare: i32[2] in SMEM")
        self.emit("scratch done: dma_sem[3], ready: sem[2]")
        self.emit(f"var acc = zeros({TILE})")
        self.emit("cell[0] = 1; cell[1] = n[1]; spare[0] = 0")
        for buffer in self.buffers:
            filled = self.pick(SLOTS, SLOTS, SLOTS, 2, "n[0] + 1", 0)
            self.emit(f"for i in {filled} {{ {buffer}[i] = acc }}")
        self.own = "y[0]" if cores == 1 else f"y[{self.or_spoilt('core_id()', 2)}]"
        if cores > 1 and self.chance(0.5):
            condition = self.condition().replace("cell[", "n[")  # a window may not read scratch
            self.own = f"y[where({condition}, core_id(), 0)]"
        self.finish_body()
        self.emit("u[0] = acc")
        self.emit("sync_copy(u[0], z[core_id()])")

    def program(self):
        """Its text, and the chip that it is for."""
        cores = self.pick(1, 1, 2)
        if cores == 1 and self.chance(0.3):
            self.across_kernels()
            head = "program", ""
        else:
            self.kernel_body(cores)
            head = "kernel", f"cores {cores}"
        code = f"(n[0] * {RANGES[1]} + n[1]) * {RANGES[2]} + n[2]"
        ranges = " && ".join(f"n[{i}] >= 0 && n[{i}] < {size}" for i, size in enumerate(RANGES))
        lines = [
            "param VALID = 0",
            f"{head[0]} k(n: i32[3] in SMEM, x: f32[{SLOTS}, 8, 128], w: f32[2, {SLOTS}, 8, 128])",
            f"    -> (y: f32[2, {SLOTS}, 8, 128]{self.pick(' aliases w', ' aliases w', '')},"
            f" z: f32[{cores}, 8, 128]) {head[1]}",
            f"    requires {ranges} && (VALID >> ({code})) & 1 == 1 {{",
        ]
        return "\n".join([*lines, *self.lines, "}\n"]), "tpu_v5p" if cores > 1 else "tpu_v5e"

    def across_kernels(self):
        """A copy is in flight while a second kernel runs."""
        self.emit("scratch slow: dma_sem")
        copies = [
            f"copy(x[0 +: {count}], y[{self.pick(0, 1, 1)}, 0 +: {count}], slow)"
            for count in ("n[0]", self.or_spoilt("n[0]", 3).replace("cell[", "n["))
        ]
        self.emit(f"kernel begin {{ start({copies[0]}) }}")
        with self.block("kernel middle {"):
            self.kernel_body(1)
        self.emit(f"kernel end {{ wait({copies[1]}) }}")

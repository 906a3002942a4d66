"""Seeded valid programs. Each piece is made twice: as text, and as a function over NumPy.

Values stay small whole numbers, so every back end must agree exactly.
"""

import operator
import random

import numpy as np

BLOCKS, ROWS, COLUMNS = 3, 16, 128
SCALARS, TILES = ("a", "b", "c"), ("s", "t")
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
COMPARISONS = {"<": operator.lt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}

TEMPLATE = f"""
fn repeat(times, body) {{ for i in times {{ body() }} }}
fn wrap(tile) {{ return f32(i32(tile) % 17) }}

kernel generated(n: i32[4] in SMEM, x: f32[{BLOCKS * ROWS}, {COLUMNS}])
    -> (y: f32[{BLOCKS * ROWS}, {COLUMNS}]) {{
  parallel block in {BLOCKS} {{
    var a = n[0], b = n[1], c = block
    var s = load(x[block * {ROWS} +: {ROWS}]), t = zeros_like(s)
BODY
    y[block * {ROWS} +: {ROWS}] = s + 40 * t + f32(1600 * (a + 16 * (b + 16 * c)))
  }}
}}
"""


def combine(text, function, *parts):
    return (
        text.format(*(part_text for part_text, _ in parts)),
        lambda env: function(*(evaluate(env) for _, evaluate in parts)),
    )


def named(name):
    return name, lambda env: env[name]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.indices = ["block"]
        self.names = 0

    def operation(self, table, left, right):
        symbol = self.random.choice(list(table))
        return combine(f"({{}} {symbol} {{}})", table[symbol], left, right)

    def scalar(self, depth=2):
        """From 0 to 15."""
        match self.random.randrange(7 if depth else 3):
            case 0:
                value = self.random.randrange(16)
                return str(value), lambda _: value
            case 1:
                return named(self.random.choice(SCALARS))
            case 2:
                return named(self.random.choice(self.indices))
            case 3:
                table, index = named("n"), self.scalar(depth - 1)
                return combine("{}[{} % 4]", lambda n, i: int(n[i % 4]), table, index)
            case 4:
                parts = self.condition(depth - 1), self.scalar(depth - 1), self.scalar(depth - 1)
                return combine("({} ? {} : {})", lambda c, x, y: x if c else y, *parts)
        both = self.operation(ARITHMETIC | BITWISE, self.scalar(depth - 1), self.scalar(depth - 1))
        return combine("({} & 15)", lambda value: value & 15, both)

    def condition(self, depth=1):
        if depth and self.random.random() < 0.4:
            logic = {"&&": operator.and_, "||": operator.or_}
            return self.operation(logic, self.condition(depth - 1), self.condition(depth - 1))
        return self.operation(COMPARISONS, self.scalar(depth), self.scalar(depth))

    def tile(self, depth=2):
        """From -16 to 16."""
        axis = self.random.randrange(2)
        match self.random.randrange(8 if depth else 2):
            case 0 | 1:
                return named(self.random.choice(TILES))
            case 2:
                indices = np.indices((ROWS, COLUMNS))[axis] % 17
                return f"wrap(iota(f32[{ROWS}, {COLUMNS}], {axis}))", lambda _: indices
            case 3:
                mask = self.operation(COMPARISONS, self.tile(depth - 1), self.tile(depth - 1))
                return combine("where({}, {}, {})", np.where, mask, self.tile(0), self.tile(0))
            case 4:
                other = combine("f32({})", float, self.scalar(1))
            case 5:
                kind = self.random.choice(["sum", "max", "min"])
                other = combine(
                    f"reduce_{kind}({{}}, {axis})",
                    lambda tile: getattr(tile, kind)(axis, keepdims=True),
                    self.tile(depth - 1),
                )
            case _:
                other = self.tile(depth - 1)
        both = self.operation(ARITHMETIC, self.tile(depth - 1), other)
        return combine("wrap({})", lambda tile: np.fmod(tile, 17), both)

    def assignment(self):
        name = self.random.choice(SCALARS + TILES)
        text, evaluate = self.scalar() if name in SCALARS else self.tile()
        return f"{name} = {text}", lambda env: env.update({name: evaluate(env)})

    def branch(self, depth):
        (test, holds), (yes, run_yes), (no, run_no) = (
            self.condition(),
            *map(self.block, [depth] * 2),
        )
        return f"if {test} {yes} else {no}", lambda env: (run_yes if holds(env) else run_no)(env)

    def loop(self, depth):
        self.names += 1
        name = f"i{self.names}"
        form = self.random.choice(["for", "unrolled", "while", "repeat", "pipeline"])
        limit, count = combine("{} % 3", lambda value: value % 3, self.scalar(1))
        if form in ("unrolled", "pipeline"):
            limit, count = "2", lambda _: 2
        self.indices.append("block" if form == "repeat" else name)
        body, run_body = self.block(depth)
        self.indices.pop()

        def run(env):
            for i in range(count(env)):
                env[name] = i
                if form == "pipeline":
                    env["t"] = env["x"][i * ROWS : (i + 1) * ROWS]
                run_body(env)

        window = f"w = x[{name} * {ROWS} +: {ROWS}]"
        return {
            "for": f"for {name} in {limit} {body}",
            "unrolled": f"for {name} in {limit} unroll {body}",
            "repeat": f"repeat({limit}) {body}",
            "pipeline": f"pipeline {name} in {limit} ({window}) {{ t = w; if true {body} }}",
            "while": f"var {name} = 0; let end_{name} = {limit}\n"
            f"while {name} < end_{name} {{ if true {body}; {name} += 1 }}",
        }[form], run

    def statement(self, depth):
        if depth == 0 or self.random.random() < 0.5:
            return self.assignment()
        return self.random.choice([self.branch, self.loop, self.loop])(depth - 1)

    def block(self, depth, most=3):
        statements = [self.statement(depth) for _ in range(self.random.randint(most // 2, most))]

        def run(env):
            for _, run_statement in statements:
                run_statement(env)

        return "{\n" + "\n".join(text for text, _ in statements) + "\n}", run


def generate(seed):
    """The source, its inputs, and the output that they should give."""
    text, run = Generator(seed).block(depth=3, most=8)
    rng = np.random.default_rng(seed)
    n = rng.integers(0, 16, 4, dtype=np.int32)
    x = rng.integers(-16, 17, (BLOCKS * ROWS, COLUMNS)).astype(np.float32)
    blocks = []
    for block, s in enumerate(np.split(x, BLOCKS)):
        env = dict(n=n, x=x, block=block, a=int(n[0]), b=int(n[1]), c=block, s=s, t=0 * s)
        run(env)
        blocks.append(
            env["s"] + 40 * env["t"] + 1600 * (env["a"] + 16 * (env["b"] + 16 * env["c"]))
        )
    return TEMPLATE.replace("BODY", f"if true {text}"), [n, x], np.concatenate(blocks)

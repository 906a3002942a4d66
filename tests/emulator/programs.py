"""Makes random valid Hopper programs from a seed.

Every value is a small whole number, so any order of summation gives the same result, and two
implementations must agree exactly.
"""

import random
from dataclasses import dataclass

FLOATS = ["f32", "bf16", "f16"]


@dataclass
class Program:
    text: str
    inputs: list  # (element type, shape) of each


class Writer:
    """Writes statements over f32 tiles of one shape, whose values stay within [-16, 16]."""

    def __init__(self, dice, shape, tiles, scalars):
        self.dice, self.shape, self.tiles, self.scalars = dice, shape, tiles, scalars

    def scalar(self):
        a, b = self.dice.choice(self.scalars), self.dice.randint(2, 7)
        return self.dice.choice([f"({a} % {b})", f"(({a} - {b}) / 2 % 5)", f"min({a}, {b})"])

    def integer(self):
        iota = f"iota(i32[{self.shape}], {self.dice.randint(0, 1)})"
        operator = self.dice.choice(["+", "-", "*", "^", "&", "|", ">>"])
        other = self.dice.randint(1, 3) if operator == ">>" else self.scalar()
        return f"(({iota} {operator} {other}) % {self.dice.randint(2, 13)})"

    def tile(self, depth):
        dice = self.dice
        if depth == 0:
            return dice.choice(self.tiles) if dice.random() < 0.8 else f"f32({self.integer()})"
        a, b, c = (self.tile(dice.randrange(depth)) for _ in range(3))
        return dice.choice(
            [
                f"clamp({a} {dice.choice('+-*')} {b}, -16.0, 16.0)",
                f"clamp({a} + f32({self.scalar()}), -16.0, 16.0)",
                f"{dice.choice(['min', 'max'])}({a}, {b})",
                f"{dice.choice(['abs', '-'])}({a})",
                f"{dice.choice(['floor', 'ceil'])}({a} * 0.25)",
                f"f32({dice.choice(FLOATS)}({a}))",
                f"f32(i32({a}) {dice.choice('/%')} {dice.randint(2, 5)})",
                f"where({a} {dice.choice(['<', '<=', '==', '!='])} {b}, {c}, {a})",
                f"where(({self.integer()} > 1) | ({a} > 0.0), {b}, {c})",
                f"f32(i32({a} + reduce_{dice.choice(['sum', 'max', 'min'])}({b}, 1)) % 17)",
            ]
        )

    def statement(self):
        """Changes the variable `v`."""
        kind = self.dice.choice(["plain", "plain", "if", "for"])
        if kind == "plain":
            return f"v = {self.tile(3)}"
        if kind == "if":
            return f"if {self.scalar()} > 1 {{ v = {self.tile(2)} }} else {{ v = {self.tile(1)} }}"
        self.scalars.append("t")
        body = self.tile(2)
        self.scalars.pop()
        return f"for t in {self.scalar()} {{ v = {body} }}"

    def statements(self):
        """Ends by mixing the first tile in again, so that the result is seldom flat."""
        changes = [self.statement() for _ in range(self.dice.randint(1, 3))]
        return "\n    ".join([*changes, f"v += {self.tiles[1]}"])


def extent(dice, tile):
    """One to three tiles, the last perhaps cut short."""
    return tile * dice.randint(1, 3) - dice.choice([0, 8 * dice.randrange(tile // 8)])


def elementwise(dice):
    bm, bn = dice.choice([8, 16, 64]), dice.choice([32, 64, 128])
    m, n = extent(dice, bm), extent(dice, bn)
    a, b, c = (dice.choice([*FLOATS, "i32"]) for _ in range(3))
    window = f"[i * {bm} +: {bm}, j * {bn} +: {bn}]"
    writer = Writer(dice, f"{bm}, {bn}", ["v", "x", "y"], ["i", "j"])
    text = f"""
kernel generated(a: {a}[{m}, {n}], b: {b}[{m}, {n}]) -> (c: {c}[{m}, {n}]) {{
  parallel i in cdiv({m}, {bm}), j in cdiv({n}, {bn}) {{
    let x = f32(a{window}), y = f32(b{window})
    var v = y
    {writer.statements()}
    c{window} = {c}(v)
  }}
}}"""
    return Program(text, [(a, (m, n)), (b, (m, n))])


def product(dice):
    bm, bn, bk = dice.choice([64, 128]), dice.choice([16, 32, 64, 128]), dice.choice([16, 32, 64])
    m, n, k = extent(dice, bm), extent(dice, bn), extent(dice, 2 * bk)
    source, result = dice.choice(FLOATS), dice.choice(FLOATS)
    flip_a = source != "f32" and dice.random() < 0.5
    flip_b = source == "f32" or dice.random() < 0.5
    rows, columns, depth = f"i * {bm} +: {bm}", f"j * {bn} +: {bn}", f"s * {bk} +: {bk}"
    a, x = ((k, m), f"{depth}, {rows}") if flip_a else ((m, k), f"{rows}, {depth}")
    b, y = ((n, k), f"{columns}, {depth}") if flip_b else ((k, n), f"{depth}, {columns}")
    flips = f"transpose_a = {flip_a}, transpose_b = {flip_b}".lower()
    left = "x" if flip_a else dice.choice(["x", "x + x"])
    writer = Writer(dice, f"{bm}, {bn}", ["v", "p"], ["i", "j"])
    text = f"""
kernel generated(a: {source}{list(a)}, b: {source}{list(b)}) -> (c: {result}[{m}, {n}])
    blocks {dice.choice([1, 2, 132])} {{
  parallel i in cdiv({m}, {bm}), j in cdiv({n}, {bn}) {{
    var sum = full(f32[{bm}, {bn}], {dice.choice([0, 3])})
    pipeline s in cdiv({k}, {bk}) (x = a[{x}], y = b[{y}]) buffers {dice.randint(1, 3)} {{
      sum += dot({left}, y, {flips})
    }}
    let p = f32(i32(sum) % 17)
    var v = p
    {writer.statements()}
    c[{rows}, {columns}] = {result}(v)
  }}
}}"""
    return Program(text, [(source, a), (source, b)])


def generate(seed):
    return (product if seed % 2 else elementwise)(random.Random(seed))

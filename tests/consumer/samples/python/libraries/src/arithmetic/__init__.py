from pathlib import Path

from offsets import OFFSET

FACTOR = int(Path(__file__).with_name("factor.txt").read_text())


def affine(x):
    return FACTOR * x + OFFSET

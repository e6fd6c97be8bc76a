"""Loops over float64 vectors that several kernels use."""

import numpy as np

from .language import Code, Memory, Operand, Value


def dot(code: Code, left: Memory, right: Memory, count: Value) -> Value:
    most_lanes = 2 * code.lanes(np.float64)  # two registers, so that neither waits for the other
    sums = {lanes: code.variable(0, np.float64, lanes) for lanes in (most_lanes, 1)}
    for j, lanes in code.strips(count, most_lanes):
        sums[lanes] += left.vector(j, lanes) * right.vector(j, lanes)
    return sums[most_lanes].sum() + sums[1]


def add_multiple(code: Code, out: Memory, factor: Operand, values: Memory, count: Value) -> None:
    for j, lanes in code.strips(count, 2 * code.lanes(np.float64)):
        out[j] = out.vector(j, lanes) + values.vector(j, lanes) * factor

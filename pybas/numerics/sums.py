"""Sums of numbers that are held as logarithms."""

import math

import numpy as np

from pybas._typing import FloatArray


def log_sum_exp(values: FloatArray) -> float:
    peak = values.max(initial=-math.inf)
    return float(peak + np.log(np.exp(values - peak).sum())) if peak > -math.inf else -math.inf

"""How finely a column was stored, as far as its values show it."""

from decimal import Decimal

import numpy as np

from pybas._typing import FloatArray

_SAMPLE_SIZE = 256  # values whose digits are counted
_FLOAT32_DIGITS = 7
_MAX_STEP = 0.03  # as a share of the values' range; values in coarser steps were not rounded


def rounding_errors(values: FloatArray) -> FloatArray:
    """The typical error of each value if it was rounded: to its decimals, and to a float32.

    Returns the two as rows, either of which may be 0. Values that passed through a float32, as
    Stata's do, get a whole unit in its last place, since arithmetic in float32 adds to the error.
    """
    magnitudes = np.abs(np.nan_to_num(values, posinf=0, neginf=0))
    sample = np.unique(magnitudes[magnitudes > 0][:: len(values) // (4 * _SAMPLE_SIZE) + 1])
    sample = sample[:: len(sample) // _SAMPLE_SIZE + 1]
    if not len(sample):
        return np.zeros((2, len(values)))
    with np.errstate(over="ignore"):
        singles = sample.astype(np.float32)
    is_single = bool((singles == sample).all())
    texts = map(str, singles) if is_single else (f"{value:.15g}" for value in sample)
    decimals = [Decimal(text).normalize().as_tuple() for text in texts]
    n_digits = max(len(number.digits) for number in decimals)
    last_place = min(int(number.exponent) for number in decimals)

    def steps(x: FloatArray) -> FloatArray:
        """The unit of the last digit: by significant digits or fixed decimals, the coarser."""
        with np.errstate(divide="ignore"):
            places = np.floor(np.log10(x)) + 1 - n_digits
        return (x > 0) * 10.0 ** np.maximum(places, last_place)

    if is_single:  # small whole numbers and halves fit exactly, and leave the last bits unused
        was_single = bool((singles.view(np.uint32) & 1).any())
    else:
        is_near = np.abs(singles - sample) <= steps(sample) / 2 + 1e-15 * sample
        is_shortest = np.isclose(singles.astype(str).astype(np.float64), sample, rtol=1e-14, atol=0)
        is_long = n_digits >= _FLOAT32_DIGITS and last_place < 0
        was_single = is_long and bool((is_near | is_shortest).all())
    last_bits = np.ldexp(1.0, np.frexp(magnitudes)[1] - 24) * (magnitudes > 0)
    # Scores, counts and years are exact. The range of the densest half resists outliers.
    half = len(sample) // 2
    is_fine = steps(sample)[half // 2] < _MAX_STEP * (sample[half:] - sample[: -half or None]).min()
    return np.array([is_fine * steps(magnitudes) / np.sqrt(12), was_single * last_bits])

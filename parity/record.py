"""Recordings of what R answered, so that the same cases run without it.

To record afresh, with R and BAS installed: `python -m parity.record`.
"""

import json
import lzma
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from parity.fingerprint import Fingerprint, fingerprint

FOLDER = Path(__file__).parent / "recordings"
DIGITS = 13
# Of a run with more models, the best and an even spread of the rest are kept in detail.
MAX_DETAILED, N_BEST, N_SPREAD = 128, 16, 32


class Recording:
    """R's answers to the tests of one module. Arrays that recur are stored once."""

    def __init__(self, module):
        self.path = FOLDER / f"{module}.json.xz"
        self.contents = {"versions": None, "tests": {}, "arrays": []}
        if self.path.exists():
            self.contents = json.loads(lzma.decompress(self.path.read_bytes()))
        self._positions = {}

    def replay(self, test):
        if test not in self.contents["tests"]:
            _fail(f"{test} has no recording")
        exchanges = self.contents["tests"][test]
        return Replay([(Fingerprint(*asked), self._decode(answer)) for asked, answer in exchanges])

    def add(self, test, exchanges, versions):
        """`exchanges` has the fingerprint of each request, with its answer."""
        self.contents["versions"] = versions
        self.contents["tests"][test] = [
            [asked, self._encode(_thinned(answer))] for asked, answer in exchanges
        ]

    def save(self):
        FOLDER.mkdir(exist_ok=True)
        text = json.dumps(self.contents, separators=(",", ":"))
        self.path.write_bytes(lzma.compress(text.encode()))

    def _encode(self, value):
        if isinstance(value, dict):
            return {name: self._encode(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._encode(item) for item in value]
        if value is None:
            return None
        flat = value.ravel()
        if value.dtype == bool:
            cells = np.packbits(flat).tobytes().hex()
        elif value.dtype == float:
            cells = " ".join(f"{number:.{DIGITS}g}" for number in flat)
        else:
            cells = flat.tolist()
        entry = [value.dtype.name, value.shape, cells]
        position = self._positions.setdefault(repr(entry), len(self.contents["arrays"]))
        if position == len(self.contents["arrays"]):
            self.contents["arrays"].append(entry)
        return position

    def _decode(self, value):
        if isinstance(value, dict):
            return {name: self._decode(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._decode(item) for item in value]
        if value is None:
            return None
        dtype, shape, cells = self.contents["arrays"][value]
        if dtype == "bool":
            cells = np.unpackbits(np.frombuffer(bytes.fromhex(cells), np.uint8))[: np.prod(shape)]
        return np.array(cells.split() if dtype == "float64" else cells, dtype).reshape(shape)


recording_of = cache(Recording)


class Replay:
    """Stands in for `session.call`, and answers only the requests that were recorded, in order."""

    def __init__(self, exchanges):
        self.exchanges = list(exchanges)

    def __call__(self, *args, **kwargs):
        if not self.exchanges:
            _fail("the test asks more of R than was recorded")
        asked, answer = self.exchanges.pop(0)
        if not fingerprint(*args, **kwargs).matches(asked):
            _fail("the R code or its arguments are not those that were recorded")
        return answer

    def finish(self):
        if self.exchanges:
            _fail("the test asks less of R than was recorded")


def _fail(problem):
    pytest.fail(f"{problem}: run python -m parity.record", pytrace=False)


def _thinned(answer):
    if not (isinstance(answer, dict) and len(answer.get("which", ())) > MAX_DETAILED):
        return answer
    ranking = np.argsort(-answer["models"]["postprobs"], kind="stable")
    kept = np.union1d(ranking[:N_BEST], np.linspace(0, len(ranking) - 1, N_SPREAD).astype(int))
    models = {field: values[kept] for field, values in answer["models"].items()}
    return answer | {"models": models, "detailed": kept}


if __name__ == "__main__":
    from pybas.testing import session

    session.require_bas()
    for path in FOLDER.glob("*.json.xz"):
        path.unlink()
    sys.exit(pytest.main([str(FOLDER.parent), "-q", "--record", "-k", "live"]))

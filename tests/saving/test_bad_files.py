"""A file is not trusted: whatever is in it, only a ValueError comes out.

Set PYBAS_FUZZ_ROUNDS for a longer run, best with kernels that check their indices.
"""

import copy
import json
import os
import pickle
import random
import warnings
import zipfile
from contextlib import suppress

import numpy as np
import pytest

import pybas
from tests.cases import quietly
from tests.generators.waves import labelled_waves
from tests.saving.cases import FITS, assert_same_state, linear, results
from tests.saving.test_round_trip import INDEXES

ROUNDS = int(os.environ.get("PYBAS_FUZZ_ROUNDS", 60))
NEW = labelled_waves().iloc[:2]
ODD_VALUES = [
    None, True, False, 0, 1, -1, 2, 7, 2**31, 2**63, -(2**70), 10**400, 0.0, 0.5, -1.0, 1e-300,
    1e300, float("nan"), float("inf"), "", "a", "enumerate", "ZS-full", "BIC", "gamma", "y ~ a",
    "arrays/0", "__import__('os')", [], [0], ["a"], [[]], {}, {"a": 1},
]  # fmt: skip
ODD_FLOATS = [np.nan, np.inf, -np.inf, 0, -1, 1, 2, 1e-300, 1e300, -1e300, 1e8]
ODD_INTEGERS = [-1, 0, 1, 2, 5, 6, 7, 64, 2**31 - 1, -(2**31)]


class Opened:
    """A saved fit, taken apart."""

    def __init__(self, fit, path):
        fit.save(path)
        with zipfile.ZipFile(path) as archive:
            self.members = {name: archive.read(name) for name in archive.namelist()}
        self.document, self.path = json.loads(self.members.pop("fit.json")), path

    def entries(self, node=None):
        """Every (container, key) of the document."""
        node = self.document if node is None else node
        for key in list(node) if isinstance(node, dict) else range(min(len(node), 4)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from self.entries(node[key])

    def array(self, reference):
        """A flat, writable view of an array."""
        content = self.members[reference["member"]] = bytearray(self.members[reference["member"]])
        return np.frombuffer(content, reference["type"])

    def load(self, compression=zipfile.ZIP_STORED):
        with zipfile.ZipFile(self.path, "w", compression) as archive:
            for name, content in {"fit.json": json.dumps(self.document), **self.members}.items():
                archive.writestr(name, content)
        return pybas.load(self.path)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.pybas"


def damage(opened, rng):
    entries = list(opened.entries())
    arrays = [node for node, key in entries if key == "member" and opened.members[node[key]]]
    if rng.random() < 0.4:
        values = opened.array(rng.choice(arrays))
        where = rng.choice([slice(None), 0, rng.randrange(len(values))])
        values[where] = rng.choice(ODD_FLOATS if values.dtype.kind == "f" else ODD_INTEGERS)
        return
    node, key = rng.choice(entries)
    other, other_key = rng.choice(entries)
    if rng.random() < 0.15:
        del node[key]
    else:
        node[key] = copy.deepcopy(rng.choice([*ODD_VALUES, *[other[other_key]] * 10]))


def use(fit):
    for action in (repr, lambda fit: results(fit, NEW), lambda fit: (fit.mle_se, fit.r2, fit.y)):
        with suppress(ValueError):
            action(fit)


@pytest.mark.parametrize(
    "case", ["partly stored", "bases", "contrasts", "heredity", "MCMC", "poisson", "informed GLM"]
)
def test_a_changed_fit_is_refused_or_can_be_used(case, path):
    original, rng, n_refused = Opened(quietly(FITS[case]), path), random.Random(case), 0
    for _ in range(ROUNDS):
        damage(opened := copy.deepcopy(original), rng)
        with warnings.catch_warnings(action="ignore"):
            try:
                fit = opened.load()
            except ValueError as error:
                assert str(path) in str(error)
                n_refused += 1
            else:
                use(fit)
    assert n_refused > ROUNDS / 3


@pytest.mark.parametrize("kind", ["range", "zoned", "quarters", "bins", "levels", "mixed"])
def test_changed_row_labels_are_refused_or_can_be_used(kind, path):
    original = Opened(linear("y ~ a", labelled_waves().set_axis(INDEXES[kind])), path)
    rng = random.Random(kind)
    for _ in range(ROUNDS):
        opened = copy.deepcopy(original)
        node, key = rng.choice(list(opened.entries(opened.document["data"]["index"])))
        node[key] = rng.choice(ODD_VALUES)
        with suppress(ValueError):
            assert len(opened.load().y) == len(labelled_waves())


def test_changed_bytes_never_change_the_fit(path):
    fit, rng = linear("y ~ a + b"), random.Random(1)
    fit.save(path)
    original = path.read_bytes()
    for _ in range(5 * ROUNDS):
        changed = bytearray(original)
        # The table of contents is at the end.
        changed[rng.choice([rng.randrange(len(changed)), -rng.randrange(900)])] = rng.randrange(256)
        path.write_bytes(changed)
        with suppress(ValueError):
            assert_same_state(pybas.load(path), fit)


def test_a_truncated_file_is_called_damaged(path):
    linear().save(path)
    whole = path.read_bytes()
    for length in [*range(40, len(whole), 499), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"is damaged: .* cut short"):
            pybas.load(path)


class Payload:
    def __reduce__(self):
        return pytest.fail, ("the file's code ran",)


def test_other_files_are_not_saved_fits(path):
    for content in (b"", b"y,x\n1,2\n", pickle.dumps(Payload())):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="is not a saved fit"):
            pybas.load(path)
    np.savez(path.with_suffix(".npz"), x=[1])
    with pytest.raises(ValueError, match="is not a saved fit"):
        pybas.load(path.with_suffix(".npz"))


def test_a_newer_format_asks_for_an_upgrade(path):
    opened = Opened(linear(), path)
    opened.document = {"format": "pybas fit", "format_version": 99, "pybas_version": "9.1"}
    with pytest.raises(ValueError, match=r"pybas '9.1' in format 99, .* upgrade"):
        opened.load()


def test_nothing_is_decompressed(path):
    with pytest.raises(ValueError, match="is compressed"):
        Opened(linear(), path).load(zipfile.ZIP_DEFLATED)


def test_one_member_cannot_be_read_over_and_over(path):
    opened = Opened(linear(), path)
    opened.members["large"] = bytes(80_000)
    values = {"member": "large", "type": "int64", "shape": [10_000]}
    level = {"labels": {"kind": "int64", "values": values}, "codes": values}
    opened.document["data"]["index"] = {"kind": "levels", "levels": [level] * 100}
    with pytest.raises(ValueError, match="larger than the file"):
        opened.load()


def test_deep_nesting_is_refused(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("fit.json", "[" * 100_000)
    with pytest.raises(ValueError, match="is damaged"):
        pybas.load(path)


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        ("posterior models columns", 6, "posterior.models.columns are out of range"),
        ("posterior models columns", -1, "posterior.models.columns are out of range"),
        ("posterior models columns", 5, "posterior.models.columns must ascend"),
        ("posterior models sizes", 2**31 - 1, "sizes do not add up"),
        ("posterior details best_model columns", 99, "best_model.columns are out of range"),
        ("posterior postprobs", np.nan, "postprobs must lie between 0 and 1"),
        ("posterior logmarg", 1e9, "log_evidence disagrees"),
        ("data x", np.inf, "data.x must be finite"),
        ("data y", 1e3, "does not belong to the data"),
        ("data weights", 0, "weights must be positive"),
    ],
)
def test_a_wrong_number_is_named(keys, value, message, path):
    opened = Opened(linear(weights="w", include_always=["a", "b"]), path)
    reference = opened.document
    for key in keys.split():
        reference = reference[key]
    opened.array(reference)[0] = value
    with pytest.raises(ValueError, match=message):
        opened.load()


def test_a_shape_must_match_the_bytes_and_the_formula(path):
    for shape, message in [([2**40], "y has the wrong size"), ([24, 2], "y has the wrong shape")]:
        opened = Opened(linear(), path)
        opened.document["data"]["y"]["shape"] = shape
        with pytest.raises(ValueError, match=message):
            opened.load()


def test_a_formula_in_a_file_is_not_python(path, tmp_path):
    opened, trace = Opened(linear("y ~ a"), path), tmp_path / "ran"
    call = f'open("{trace.as_posix()}", "w")'
    opened.document["recipe"]["formula"], opened.document["data"]["names"] = f"y ~ {call}", [call]
    with pytest.raises(ValueError, match="open is neither a known R function"):
        opened.load().predict(NEW)
    assert not trace.exists()

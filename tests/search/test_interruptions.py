"""Checkpoints after a kill, and Ctrl-C."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import pybas
from tests.cluster import cases
from tests.cluster.cases import glm, linear, weak_effects
from tests.saving.cases import assert_same_state

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
PATIENCE = 120  # seconds, for a busy machine

# A run that writes its state after every task, and hangs in its sixth.
HANGING_RUN = """
import sys, time
from concurrent.futures import ThreadPoolExecutor
from pybas import _runner as runner
from pybas.search import checkpoint
from tests.cluster import cases

class Hanging(ThreadPoolExecutor):
    n_tasks = 0
    def submit(self, function, task):
        self.n_tasks += 1
        return super().submit(*((function, task) if self.n_tasks < 6 else (time.sleep, 600)))

checkpoint._SECONDS_BETWEEN_WRITES = runner._SECONDS_PER_BATCH = 0
getattr(cases, sys.argv[1])(int(sys.argv[2]), checkpoint=sys.argv[3], executor=Hanging(1))
"""


class Counting(ThreadPoolExecutor):
    n_tasks = 0

    def submit(self, function, task):
        self.n_tasks += 1
        return super().submit(function, task)


@contextmanager
def python(*arguments):
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        stderr=subprocess.PIPE,
        # A shell hides Ctrl-C from its background jobs, and these tests may be one.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_tasks(process, checkpoint, count):
    deadline = time.monotonic() + PATIENCE
    while process.poll() is None and time.monotonic() < deadline:
        if checkpoint.exists():
            with np.load(checkpoint) as state:
                if state["n_done"] >= count:
                    return
        time.sleep(0.05)
    process.kill()
    pytest.fail(f"the search wrote no checkpoint: {process.stderr.read()}")


@needs_signals
@pytest.mark.parametrize(("search", "n_columns"), [("linear", 24), ("glm", 15)])
def test_an_enumeration_resumes_after_a_kill(search, n_columns, tmp_path, monkeypatch):
    path = tmp_path / "state"
    monkeypatch.setattr("pybas._runner._SECONDS_PER_BATCH", 0)  # so that tasks can be counted
    with python("-c", HANGING_RUN, search, n_columns, path) as process:
        wait_for_tasks(process, path, 5)
    assert process.returncode == -signal.SIGKILL
    with Counting(1) as whole, Counting(1) as rest:
        expected = getattr(cases, search)(n_columns, executor=whole)
        resumed = getattr(cases, search)(n_columns, executor=rest, checkpoint=path)
    assert_same_state(resumed, expected)
    assert rest.n_tasks == whole.n_tasks - 5 > 0


def test_when_the_state_is_written_changes_nothing_even_among_ties(tmp_path, monkeypatch):
    data = weak_effects(80, 20).assign(copy=lambda d: d.x0, again=lambda d: d.x1, constant=1.0)
    options = {"prior": "g-prior", "keep": 5001, "seed": 1}
    expected = pybas.bas_lm("y ~ .", data, **options)
    monkeypatch.setattr("pybas.search.checkpoint._SECONDS_BETWEEN_WRITES", 0)
    for _ in ("writing", "reading"):
        fit = pybas.bas_lm("y ~ .", data, checkpoint=tmp_path / "state", **options)
        assert_same_state(fit, expected)


def test_a_finished_checkpoint_needs_no_work(tmp_path):
    first = linear(21, checkpoint=tmp_path / "state")
    with Counting(1) as executor:
        assert_same_state(linear(21, checkpoint=tmp_path / "state", executor=executor), first)
    assert executor.n_tasks == 0


def test_a_checkpoint_of_another_problem_is_refused_and_kept(tmp_path):
    path = tmp_path / "state"
    linear(8, checkpoint=path)
    before, changed = path.read_bytes(), weak_effects(80, 8)
    changed.loc[3, "y"] += 1e-9
    others = [
        lambda: linear(8, checkpoint=path, prior="BIC"),
        lambda: linear(8, checkpoint=path, alpha=2),
        lambda: linear(8, checkpoint=path, keep=50),
        lambda: linear(8, checkpoint=path, modelprior=pybas.uniform()),
        lambda: linear(8, checkpoint=path, include_always="x3"),
        lambda: pybas.bas_lm("y ~ .", changed, prior="JZS", keep=100, checkpoint=path),
        lambda: glm(8, checkpoint=path),
    ]
    for other in others:
        with pytest.raises(ValueError, match="belongs to another problem"):
            other()
    assert path.read_bytes() == before


def test_another_file_is_not_overwritten(tmp_path):
    path = tmp_path / "state"
    linear(8, checkpoint=path)
    for content in (b"", b"y,x\n1,2\n", path.read_bytes()[:500]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="is damaged or is not a checkpoint"):
            linear(8, checkpoint=path)
        assert path.read_bytes() == content


@pytest.mark.parametrize(
    "options",
    [
        {"method": "MCMC"},
        {"method": "auto", "n_columns": 31},
        {"method": "BAS", "n_models": 10, "prior": "EB-global"},
    ],
)
def test_a_search_that_cannot_resume_refuses_a_checkpoint(options, tmp_path):
    with Counting(1) as executor, pytest.raises(ValueError, match="checkpoint is for enumerations"):
        linear(checkpoint=tmp_path / "state", executor=executor, **options)
    assert executor.n_tasks == 0


@needs_signals
def test_ctrl_c_ends_a_long_search_without_a_traceback(tmp_path):
    weak_effects(80, 38).to_csv(tmp_path / "data.csv", index=False)
    options = ["--method=enumerate", "--modelprior=uniform", "--keep=9", "--threads=2"]
    files = [f"--checkpoint={tmp_path / 'state'}", f"--save={tmp_path / 'fit'}"]
    with python("-m", "pybas", "fit", tmp_path / "data.csv", "y ~ .", *options, *files) as process:
        wait_for_tasks(process, tmp_path / "state", 1)
        process.send_signal(signal.SIGINT)
        assert (process.wait(PATIENCE), process.stderr.read()) == (130, b"")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.csv", "state"]

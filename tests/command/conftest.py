from collections import namedtuple

import pytest

from pybas.command.main import main

Outcome = namedtuple("Outcome", "status out err")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty directory."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: Outcome(main(arguments), *capsys.readouterr())


@pytest.fixture
def refusal(run):
    """Runs a command that must fail, and returns its one line."""

    def refusal(*arguments):
        status, out, err = run(*arguments)
        errors = [line for line in err.splitlines() if not line.startswith("pybas: warning: ")]
        assert (status in (1, 2), out, len(errors)) == (True, "", 1), err
        assert errors[0].startswith("pybas: error: ")
        return errors[0]

    return refusal

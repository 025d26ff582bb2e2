from collections import namedtuple

import pytest

from pybas.command.main import main
from pybas.command.options import parse_options
from pybas.command.reading import read_table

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


@pytest.fixture
def read(tmp_path):
    """Writes a file, unless `content` is None, and reads it. By default every column is used."""

    def read(content, name="data.csv", kinds=None, **options):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        flags = [
            f"--{option.replace('_', '-')}={value}"
            for option, given in options.items()
            for value in (given if isinstance(given, list) else [given])
        ]
        parsed = parse_options(["fit", str(tmp_path / name), "y ~ .", *flags])
        return read_table(parsed.data, parsed, lambda names: kinds or dict.fromkeys(names, "value"))

    return read

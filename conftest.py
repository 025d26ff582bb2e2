"""Options of the parity suite. pytest reads options only from the top folder."""

from pathlib import Path


def pytest_addoption(parser):
    group = parser.getgroup("parity", "comparisons with R")
    group.addoption("--require-r", action="store_true", help="fail, not skip, without R and rpy2")
    group.addoption("--require-bas", action="store_true", help="fail, not skip, without R's BAS")
    group.addoption("--report", type=Path, help="write a validation report to this Markdown file")
    group.addoption("--record", action="store_true", help="used by python -m parity.record")


def pytest_configure(config):
    # Under xdist the controller hears of every test, and so writes the report.
    if config.option.report and not hasattr(config, "workerinput"):
        from parity.report import ValidationReport

        config.pluginmanager.register(ValidationReport(config.option.report))

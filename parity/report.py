"""The validation report that `pytest parity --report FILE` writes."""

import platform
import re
from collections import Counter, defaultdict
from datetime import UTC, datetime
from importlib.metadata import version

import pytest

import pybas
from pybas._files import check_writable

SOURCES = ("live", "recorded")


class ValidationReport:
    """A pytest plug-in that gathers the comparisons which the `check` fixture files."""

    def __init__(self, path):
        try:
            check_writable("--report", path)
        except (OSError, ValueError) as error:
            raise pytest.UsageError(str(error)) from error
        self.path = path
        self.outcomes = {}
        self.skips = Counter()
        self.comparisons = defaultdict(list)  # by source

    def pytest_collectreport(self, report):
        if report.failed:
            self.outcomes[report.nodeid] = "failed"

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.outcomes[report.nodeid] = report.outcome
        if report.skipped:
            self.skips[str(report.longrepr[-1]).removeprefix("Skipped: ")] += 1
        for source, comparison in report.user_properties if report.when == "call" else ():
            module = report.nodeid.partition("::")[0]
            filed = {"module": module, "passed": report.passed}
            if source in SOURCES:
                self.comparisons[source].append(comparison | filed)

    def pytest_terminal_summary(self, terminalreporter, exitstatus, config):
        command = " ".join(["pytest", *map(str, config.invocation_params.args)])
        sections = [self._summary(exitstatus, command)]
        # Live results supersede the recorded ones, which keep only a sample of a large run.
        source = next((source for source in SOURCES if self.comparisons[source]), None)
        if source:
            comparisons = self.comparisons[source]
            sections += [
                f"The tables below are from the {source} comparisons.",
                _quantities(comparisons),
                _causes(comparisons),
                _cases(comparisons),
            ]
        self.path.write_text("\n\n".join(sections) + "\n", encoding="utf-8")
        terminalreporter.write_line(f"validation report: {self.path}")

    def _summary(self, exitstatus, command):
        counts = Counter(self.outcomes.values())
        if exitstatus != pytest.ExitCode.OK:
            result = "FAILED"
        elif self.comparisons["live"]:
            result = "passed"
        elif self.comparisons["recorded"]:
            result = "passed against recordings only: BAS was not run"
        else:
            result = "nothing was compared with BAS"
        libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas"))
        facts = [
            ("Result", f"**{result}**"),
            ("Tests", ", ".join(f"{counts[k]} {k}" for k in ("passed", "failed", "skipped"))),
            ("Date", f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"),
            ("Command", command),
            ("pybas", pybas.__version__),
            ("Python", f"{platform.python_version()}, with {libraries}"),
            ("Platform", platform.platform()),
        ]
        for source in SOURCES:
            filed = self.comparisons[source]
            against = ", ".join(sorted({comparison["versions"] for comparison in filed}))
            facts.append(
                (f"Comparisons, {source}", f"{len(filed)}, {against}" if filed else "none")
            )
        facts += [("Failed", test) for test, word in self.outcomes.items() if word == "failed"]
        facts += [(f"Skipped ({count})", reason) for reason, count in self.skips.items()]
        return "# Validation of pybas against R's BAS\n\n" + _table(("Item", "Value"), facts)


def _quantities(comparisons):
    groups = defaultdict(list)
    for comparison in comparisons:
        for difference in comparison["differences"]:
            quantity = re.sub(r"\(.*\)", "", difference["quantity"])
            groups[comparison["module"], quantity].append(difference)
    rows = []
    for (module, quantity), differences in groups.items():
        tolerances = [one["tolerance"] for one in differences]
        rows.append(
            (
                module,
                quantity,
                f"{sum(one['count'] for one in differences):,}",
                " to ".join(dict.fromkeys(f"{end(tolerances):.0e}" for end in (min, max))),
                f"{max(one['largest_unexplained'] for one in differences):.1e}",
                f"{sum(sum(one['causes'].values()) for one in differences):,}",
                f"{max(one['largest'] for one in differences):.1e}",
            )
        )
    headings = ("Tests", "Quantity", "Numbers", "Tolerance", "Largest difference")
    return (
        "## Quantities\n\nThe largest difference leaves out the numbers that a known cause "
        "accounts for. At each of those, pybas is within the tolerance of an independent "
        "calculation.\n\n" + _table((*headings, "With a cause", "Largest, with those"), rows)
    )


def _causes(comparisons):
    counts = Counter(cause for one in comparisons for cause in one["causes"].items())
    rows = [(name, count, explanation) for (name, explanation), count in counts.most_common()]
    return "## Defects and conventions of BAS\n\n" + _table(("Cause", "Cases", "What it is"), rows)


def _cases(comparisons):
    rows = []
    for comparison in comparisons:
        nearest = max(comparison["differences"], key=_share_of_tolerance)
        rows.append(
            (
                f"{comparison['module']}: {comparison['case']}",
                "passed" if comparison["passed"] else "**FAILED**",
                f"{sum(one['count'] for one in comparison['differences']):,}",
                nearest["quantity"],
                f"{nearest['largest_unexplained']:.1e}",
                f"{nearest['tolerance']:.0e}",
                "; ".join(comparison["causes"]),
                "; ".join(comparison["gaps"]),
            )
        )
    headings = ("Case", "Result", "Numbers", "Nearest its tolerance", "Difference", "Tolerance")
    return "## Cases\n\n" + _table((*headings, "Causes", "Gaps"), rows)


def _share_of_tolerance(difference):
    return difference["largest_unexplained"] / max(difference["tolerance"], 1e-300)


def _table(headings, rows):
    def line(cells):
        escaped = (re.sub(r"([|<\[])", r"\\\1", " ".join(str(cell).split())) for cell in cells)
        return f"| {' | '.join(escaped)} |"

    return "\n".join(map(line, [headings, ["---"] * len(headings), *rows]))

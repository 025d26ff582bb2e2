"""Building a design from `y ~ .`, beside a plain copy and R's `model.matrix`."""

import harness
import numpy as np

from pybas.design.build import build_design

SHAPES = [(41, 6), (1_000_000, 12), (1_000, 2_000), (1_000, 50_000)]
MAX_COLUMNS_IN_R = 2_000  # R's time grows with the square of the columns


def measure(table, n, p):
    data = harness.problem(n=n, p=p)
    values = data.to_numpy()
    design = build_design("y ~ .", data)
    ours = harness.best_time(lambda: build_design("y ~ .", data))
    theirs = np.nan
    if p <= MAX_COLUMNS_IN_R:
        theirs = harness.bas_time("model.matrix(y ~ ., data)", data=data)
    table.add(
        f"{n:,} x {p:,}",
        harness.duration(harness.best_time(lambda: values.copy(order="K"))),
        harness.duration(harness.best_time(lambda: design.new_rows(data))),
        *harness.side_by_side(ours, theirs),
    )


if __name__ == "__main__":
    harness.start(harness.parser(__doc__))
    table = harness.Table("Designs", "Rows x columns", "Copy", "New rows", "pybas", "R", "Ratio")
    for n, p in SHAPES:
        measure(table, n, p)

"""An enumeration on two Dask worker processes against one. The target is 1.7 times at p = 32."""

import time

import harness
import numpy as np
from distributed import Client, LocalCluster

import pybas


def enumerate_all(data, **where):
    return pybas.bas_lm(
        "y ~ .", data, prior="JZS", method="enumerate", skip_mass=0, progress=False, **where
    )


def on_cluster(data, n_workers):
    """The fit, its time on the clock, and the CPU time of this process and its scheduler."""
    with (
        LocalCluster(
            n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        client.run(enumerate_all, data.iloc[:, :20], threads=1)  # the workers' imports
        runs = []
        for _ in range(harness.settings.repeats):
            began, used = time.perf_counter(), time.process_time()
            fit = enumerate_all(data, executor=client.get_executor(pure=False))
            runs.append((time.perf_counter() - began, time.process_time() - used))
    return fit, *min(runs)


def main():
    options = harness.parser(__doc__)
    options.add_argument("--p", type=int, default=32, help="predictors")
    options.set_defaults(repeats=2)
    settings = harness.start(options)
    data = harness.problem(n=200, p=settings.p)

    began = time.perf_counter()
    local = enumerate_all(data, threads=1)
    rows = {"One thread, no cluster": (local, time.perf_counter() - began, None)}
    rows |= {"One worker": on_cluster(data, 1), "Two workers": on_cluster(data, 2)}

    title = f"All 2^{settings.p} models under JZS, n = 200, on the wall clock"
    headings = "Where", "Time", "Against one worker", "Client's and scheduler's CPU", "Same bits"
    table = harness.Table(title, *headings)
    for where, (fit, seconds, overhead) in rows.items():
        same = np.array_equal(fit.probne0, local.probne0)
        same &= np.array_equal(fit.postprobs, local.postprobs)
        table.add(
            where,
            harness.duration(seconds),
            f"{rows['One worker'][1] / seconds:.2f}",
            "" if overhead is None else harness.duration(overhead),
            "yes" if same else "NO",
        )


if __name__ == "__main__":
    main()

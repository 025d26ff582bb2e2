"""The `pybas` command: tables from files in, results to files out."""

"""Snakemake, which a signal stops as it stops a sweep, even before the Snakefile is read."""

import runpy

from gpuperf.sweep.stopping import stop_on_signals

if __name__ == "__main__":
    stop_on_signals()
    runpy.run_module("snakemake", run_name="__main__", alter_sys=True)

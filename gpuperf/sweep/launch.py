"""Start Snakemake on the workflow that gpuperf ships."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from gpuperf.measuring.process import python_path
from gpuperf.sweep.config.load import WORKFLOW_ROOT, layers, load, parse_yaml


def snakemake_command(arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The command and its environment. `--profile slurm` means the shipped profile."""
    given = [part for argument in arguments for part in _apart(argument)]
    for place, name in enumerate(given[1:], 1):
        if given[place - 1] == "--profile" and name == "slurm" and not Path(name).exists():
            given[place] = str(WORKFLOW_ROOT / "profiles" / name)
    # On a cluster --cores would be the total over all nodes.
    decided = any(re.match(r"--(cores|jobs|profile|executor)|-[cje](\d*|all)$", x) for x in given)
    cores = [] if decided else ["--cores", "1"]
    snakemake = ["snakemake", *cores, "--snakefile", str(WORKFLOW_ROOT / "Snakefile"), *given]
    return [sys.executable, "-P", "-m", *snakemake], os.environ | {"PYTHONPATH": python_path()}


def check_config(arguments: Sequence[str]) -> None:
    """Sooner than Snakemake starts, which also reads a --configfile first and explains less."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--configfile", "--configfiles", nargs="*", default=[], type=Path)
    parser.add_argument("--config", "-C", nargs="*", default=[])
    parser.add_argument("--directory", "-d", nargs="?")
    given = parser.parse_known_args(arguments)[0]
    # `paper` reads stored results alone, even if a file that the config names is gone.
    if given.directory is None and "paper" not in arguments:
        pairs = (text.partition("=") for text in given.config)
        overrides = {key: parse_yaml(value, "--config") for key, equals, value in pairs if equals}
        load(layers(given.configfile, overrides))


def _apart(argument: str) -> list[str]:
    return argument.split("=", 1) if argument.startswith("--profile=") else [argument]

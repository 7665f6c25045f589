"""Start Snakemake on the workflow that gpuperf ships."""

import argparse
import json
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from gpuperf.core.errors import UsageError
from gpuperf.core.files import require_writable
from gpuperf.measuring.process import python_path
from gpuperf.sweep import slurm
from gpuperf.sweep.config.load import WORKFLOW_ROOT, layers, load

# Past Snakemake, whose own reader refuses files that ours takes, and has no limits.
_CONFIG_FILES = "GPUPERF_CONFIG_FILES"


@dataclass(frozen=True)
class Arguments:
    """Snakemake's, with those apart that gpuperf reads too."""

    configfile: list[Path]
    config: list[str]
    directory: Path | None
    profile: list[str]
    others: list[str]

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> Self:
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
        parser.add_argument(
            "--configfile", "--configfiles", nargs="+", action="extend", default=[], type=Path
        )
        parser.add_argument("--config", "-C", nargs="*", action="extend", default=[])
        parser.add_argument("--directory", "-d", type=Path)
        parser.add_argument("--profile", action="append", default=[])
        try:
            given, others = parser.parse_known_args(arguments)
        except argparse.ArgumentError as error:
            raise UsageError(str(error)) from None
        return cls(**vars(given), others=others)

    def check_config(self) -> None:
        """Sooner than Snakemake starts."""
        given = layers(self.configfile, self.config)
        # `paper` reads stored results alone, even if a file that the config names is gone.
        if self.directory is None and "paper" not in self.others:
            load(given)

    def check_folders(self) -> None:
        """Likewise. Those of a run that exists are checked when the sweep begins."""
        if {"-n", "--dry-run", "--dryrun", "paper"}.isdisjoint(self.others):
            for top in (Path(self.directory or "", x) for x in ("results", "logs", "reports")):
                if not any(os.access(run, os.W_OK) for run in top.glob("*/")):
                    require_writable(top)

    def command(self) -> tuple[list[str], dict[str, str]]:
        """With its environment. `--profile slurm` means the shipped profile."""
        require_writable(Path(self.directory or "", ".snakemake"))
        given = [*self.others]
        for name in self.profile:
            is_shipped = name == "slurm" and not Path(name).exists()
            if is_shipped and not find_spec(slurm.PLUGIN):
                raise UsageError(
                    "--profile slurm needs Snakemake's Slurm plugin. Install gpuperf's extra "
                    "`slurm`; in a checkout, run: scripts/setup slurm"
                )
            given += ["--profile", str(WORKFLOW_ROOT / "profiles" / name) if is_shipped else name]
        # On a cluster --cores would be the total over all nodes.
        decided = r"--(cores|jobs|profile|executor)|-[cje](\d*|all)$"
        options = [] if any(re.match(decided, one) for one in given) else ["--cores", "1"]
        options += ["--config", *self.config] if self.config else []
        options += ["--directory", str(self.directory)] if self.directory else []
        options += ["--snakefile", str(WORKFLOW_ROOT / "Snakefile")]
        files = json.dumps([str(file.absolute()) for file in self.configfile])
        environment = os.environ | {"PYTHONPATH": python_path(), _CONFIG_FILES: files}
        return [sys.executable, "-P", "-m", "gpuperf.sweep", *options, *given], environment


def passed_config_files() -> list[Path]:
    return [*map(Path, json.loads(os.environ.get(_CONFIG_FILES, "[]")))]

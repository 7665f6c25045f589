"""Copy a run's current files without their dependencies, which name paths of its machine.

python scripts/publish_run.py results/h100 reports/reference/results
"""

import shutil
import sys
from pathlib import Path

from gpuperf.store import manifest, rows, sealed


def main() -> None:
    source, target = map(Path, sys.argv[1:])
    target.mkdir()
    for name in manifest.read(source).files:
        (target / name).parent.mkdir(exist_ok=True)
        rows.write(target / name, sealed.read(source / name, name).replace_schema_metadata())
    shutil.copy(source / manifest.NAME, target)


if __name__ == "__main__":
    main()

from snakemake.utils import min_version

from gpuperf.sweep.project import DEVICE_UNITS, Project

min_version("9.0")

# gpuperf reads config.yaml and any --configfile itself, to name the file in its messages.
project = Project(workflow)

# Ctrl-C reaches every job too, and each would print a traceback. The project stops them.
shell.prefix("set -euo pipefail; trap '' INT; ")


report: "workflow/report/workflow.rst"


wildcard_constraints:
    run="[^/]+",
    study="[^/.]+",
    name="[^/.]+",


rule all:
    default_target: True
    input:
        project.targets,


include: "workflow/rules/measure.smk"
include: "workflow/rules/report.smk"


onstart:
    project.begin()


onsuccess:
    project.after_success()


onerror:
    project.after_failure()

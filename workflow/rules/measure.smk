# One job on each device at a time, whatever --cores and --resources say.
workflow.register_resource("gpuperf_device", DEVICE_UNITS)


resource_scopes:
    gpuperf_device="local",


# Every job, and no report.
rule measurements:
    input:
        project.measurements,


rule manifest:
    output:
        "results/{run}/.plan-{digest}",
    log:
        "logs/{run}/manifest-{digest}.log",
    # First, so that an interrupted sweep can be reported.
    priority: 100
    localrule: True
    conda:
        "../envs/tools.yaml"
    params:
        manifest=lambda wildcards: project.sweeps[wildcards.run].manifest,
    script:
        "../scripts/manifest.py"


# Minutes of points, each of which gets its own file in results/ and in logs/.
rule measure:
    output:
        ".snakemake/gpuperf/{run}/{batch}.done",
    log:
        "logs/{run}/batch-{batch}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **project.resources(),
    # A shell command, because a script is slower both to plan and to start.
    params:
        python=project.python,
        owner_pid=project.pid,
    shell:
        "{params.python:q} -P -m gpuperf.sweep.measure "
        "{wildcards.run:q} {wildcards.batch:q} {params.owner_pid}"

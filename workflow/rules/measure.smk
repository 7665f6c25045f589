# One job on the device at a time, whatever --cores and --resources say.
workflow.register_resource("gpuperf_device", 1)


resource_scopes:
    gpuperf_device="local",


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
        manifest=lambda wildcards: project.sweep.manifest,
    script:
        "../scripts/manifest.py"


rule measure:
    input:
        lambda wildcards: project.sweep.only_if_pending(wildcards),
    output:
        "results/{run}/{job}.parquet",
    log:
        "logs/{run}/{job}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        gpuperf_device=1,
    params:
        job=lambda wildcards: project.sweep.job(wildcards),
        owner_pid=project.pid,
    script:
        "../scripts/measure.py"

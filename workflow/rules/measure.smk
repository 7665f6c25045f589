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
    run:
        project.write_manifest(wildcards)


# Minutes of one study's points. Each gets its own file in results/, and the output lists them.
# They are no outputs themselves, since Snakemake deletes those of a job that fails.
rule measure:
    output:
        ".snakemake/gpuperf/{run}/{batch}.txt",
    log:
        "logs/{run}/batch-{batch}.log",
    priority: 50
    resources:
        **project.resources(),
    run:
        project.measure(wildcards)


# With `cuda:each` or `nodes`: all cards of one machine, side by side, each into a run of its own.
rule measure_cards:
    output:
        ".snakemake/gpuperf-cards/{machine}.json",
    log:
        "logs/cards/{machine}.log",
    priority: 50
    resources:
        **project.node_resources(),
    run:
        project.measure_cards(wildcards)

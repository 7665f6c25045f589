rule report:
    input:
        project.measurements,
    output:
        report(
            "reports/{run}/index.html",
            caption="../report/index.rst",
            category="Report",
        ),
        report(
            "reports/{run}/tables/summary.csv",
            caption="../report/summary.rst",
            category="Report",
        ),
        "reports/{run}/tables/summary.parquet",
        "reports/{run}/figures/overview.svg",
        "reports/{run}/faults.txt",
        # Copies, because Snakemake empties a folder that is an output, whoever's files it holds.
        gallery=report(
            directory("reports/{run}/.gallery"),
            patterns=["{name}.svg"],
            caption="../report/figure.rst",
            category="Figures",
        ),
    log:
        "logs/{run}/report.log",
    localrule: True
    conda:
        "../envs/tools.yaml"
    script:
        "../scripts/make_report.py"


# Fails, each time anew, for as long as the report has a wrong or failed row.
rule verdict:
    input:
        "reports/{run}/faults.txt",
    output:
        "reports/{run}/.passed",
    log:
        "logs/{run}/verdict.log",
    localrule: True
    conda:
        "../envs/tools.yaml"
    shell:
        "cp {input:q} {log:q} && test ! -s {input:q} && touch {output:q}"


# The report again from stored results, with today's figure settings. Measures nothing.
rule paper:
    log:
        "logs/paper.log",
    localrule: True
    conda:
        "../envs/tools.yaml"
    params:
        run=lambda wildcards: project.stored_run,
        layers=lambda wildcards: project.layers,
    script:
        "../scripts/paper.py"

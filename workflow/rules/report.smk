# Each step takes the whole device, since its work on the host would disturb a measurement.
# Without `update`, Snakemake would delete the earlier report before the new one is made.


rule study_table:
    input:
        project.measurements,
    output:
        update(multiext("reports/{run}/studies/{study}", ".csv", ".parquet")),
    log:
        "logs/{run}/study-{study}.log",
    localrule: True
    resources:
        gpuperf_device=DEVICE_UNITS,
    run:
        project.write_study(wildcards, output)


rule figure:
    input:
        project.studies_for("figures"),
    output:
        update(
            multiext(
                "reports/{run}/figures/{name}", ".pdf", ".png", ".csv", ".txt", ".tex"
            )
        ),
        report(
            update("reports/{run}/figures/{name}.svg"),
            caption="../report/figure.rst",
            category="Figures",
        ),
    log:
        "logs/{run}/figure-{name}.log",
    localrule: True
    resources:
        gpuperf_device=DEVICE_UNITS,
    run:
        project.write_figure(wildcards, output)


# For one that is asked for by name. The page's rule writes them all.
rule table:
    input:
        project.studies_for("tables"),
    output:
        update(multiext("reports/{run}/tables/{name}", ".tex", ".md")),
    log:
        "logs/{run}/table-{name}.log",
    localrule: True
    resources:
        gpuperf_device=DEVICE_UNITS,
    run:
        project.write_table(wildcards)


rule page:
    input:
        project.page_inputs,
    output:
        report(
            update("reports/{run}/index.html"),
            caption="../report/index.rst",
            category="Report",
        ),
        report(
            update("reports/{run}/tables/summary.csv"),
            caption="../report/summary.rst",
            category="Report",
        ),
        update("reports/{run}/tables/summary.parquet"),
        update("reports/{run}/paper/macros.tex"),
        update("reports/{run}/paper/methods.tex"),
        update("reports/{run}/faults.txt"),
    log:
        "logs/{run}/report.log",
    localrule: True
    resources:
        gpuperf_device=DEVICE_UNITS,
    run:
        project.write_page(wildcards, log[0])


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


# Which of the cards are slow, wrong or missing.
rule fleet:
    input:
        project.listings,
    output:
        touch(".snakemake/gpuperf-cards/{sweep}.judged"),
    log:
        "logs/cards/{sweep}.log",
    localrule: True
    resources:
        gpuperf_device=DEVICE_UNITS,
    run:
        project.judge_cards()


# The report again from stored results, with today's figure settings. Measures nothing.
rule paper:
    log:
        "logs/paper.log",
    localrule: True
    run:
        project.write_paper(log[0])

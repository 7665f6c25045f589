from gpuperf.pipeline.steps import report

report(snakemake.wildcards.run, snakemake.log[0])

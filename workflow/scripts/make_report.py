from gpuperf.sweep.steps import report

report(snakemake.wildcards.run, snakemake.log[0])

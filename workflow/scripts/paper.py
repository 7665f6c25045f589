from gpuperf.sweep.steps import report

report(snakemake.params.run, snakemake.log[0], snakemake.params.layers)

from gpuperf.pipeline.steps import measure

measure(
    snakemake.params.job,
    snakemake.wildcards.run,
    snakemake.output[0],
    snakemake.log[0],
    snakemake.params.owner_pid,
)

from gpuperf.sweep.steps import write_manifest

write_manifest(snakemake.params.manifest, snakemake.output[0])

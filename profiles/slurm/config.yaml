# snakemake all --profile profiles/slurm, or: gpuperf sweep --profile slurm
# Partition, account and GPU types come from the config; docs/cluster.md has the rest.
executor: slurm
jobs: 50
retries: 2 # after a node's failure, pre-emption or cancellation
keep-going: true
latency-wait: 60
slurm-status-command: squeue # without accounting, polling sacct hangs

# Snakemake reads this profile by itself.
scheduler: greedy # the default one solves a linear program for each job
rerun-triggers: mtime # all else that matters is in a file's name
rerun-incomplete: true
nolock: true # gpuperf locks each run itself, in a way that kill -9 does not leave behind
quiet: [rules, host, reason]

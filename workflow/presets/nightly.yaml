# The sweep of config.yaml three times over, so that comparisons know the spread between jobs.
repeats: 3

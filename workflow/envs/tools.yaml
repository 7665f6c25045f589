# Used only with --software-deployment-method conda. It has no Python on purpose: a job must
# keep the environment that planned it, whose libraries are in its fingerprint.
channels: [conda-forge, nodefaults]
dependencies: [coreutils, git]

"""results/<run>/: one Parquet file a job, and the manifest that names the current ones."""

FORMAT_VERSION = 2

"""An NVIDIA GPU as a device: its timer, compiler, launcher, telemetry and libraries."""

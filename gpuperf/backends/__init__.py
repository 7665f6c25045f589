"""Finding a device, and the CPU and CUDA sides of what a worker needs from one."""

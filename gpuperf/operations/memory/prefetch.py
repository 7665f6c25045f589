"""Move managed memory, by the call that takes a location: CUDA 13 has no device -1."""

from cuda.bindings import driver


def prefetch(address: int, size_bytes: int, device: int | None) -> None:
    """On the default stream. Without a device, to the host."""
    kinds, location = driver.CUmemLocationType, driver.CUmemLocation()
    if device is None:
        location.type = kinds.CU_MEM_LOCATION_TYPE_HOST
    else:
        location.type, location.id = kinds.CU_MEM_LOCATION_TYPE_DEVICE, device
    # In CUDA 12 the plain name still takes a device's number.
    call = getattr(driver, "cuMemPrefetchAsync_v2", driver.cuMemPrefetchAsync)
    (result,) = call(address, size_bytes, location, 0, 0)
    if result != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"cuMemPrefetchAsync failed with {result.name}")

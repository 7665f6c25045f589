"""Saves the evidence against wrong contenders, for `gpuperf run --dump`."""

import sys
from zipfile import ZipFile

import numpy as np

from gpuperf.core.device import Device
from gpuperf.core.errors import Wrong
from gpuperf.core.job import Job


class Dump:
    def __init__(self, job: Job, device: Device) -> None:
        self._job, self._device = job, device
        self._contenders = {entry.contender.name: entry.contender for entry in job.entries}
        self._saved: dict[object, str] = {}  # by file: of a family, the first that was wrong

    def save(self, name: str, fault: Wrong) -> None:
        if not (self._job.dump and fault.evidence):
            return
        file = self._job.file_for(self._contenders[name], self._job.dump, ".npz")
        if self._saved.setdefault(file, name) != name:
            return
        try:
            with np.errstate(all="ignore"):
                evidence = fault.evidence()
                arrays = {**evidence.arrays, "excess": evidence.excess.astype(np.float32)}
            words = {"contender": name, "reason": str(fault), "excess_of": evidence.of}
            # np.savez would take an input named `file` for its own argument.
            with ZipFile(file, "w") as archive:
                for key, value in (arrays | words).items():
                    with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                        np.save(member, self._on_host(value))
        except (OSError, MemoryError) as error:  # The verdict stands.
            file.unlink(missing_ok=True)
            print(f"{file} could not be saved: {error}", file=sys.stderr)

    def _on_host(self, value: object) -> np.ndarray:
        is_array = isinstance(value, self._device.xp.ndarray)
        array = np.asarray(self._device.to_host(value) if is_array else value)
        # The format knows no bfloat16.
        return array.astype(np.float32) if array.dtype.kind == "V" else array

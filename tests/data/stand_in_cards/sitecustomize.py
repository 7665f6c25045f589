"""Cards that compute on the CPU, in place of the driver's, in every process of a test.

STAND_IN_CARDS lists each machine's, such as "ok,ok,gone". One that is `gone` is not listed. One
that is `broken` fails the driver's start for whoever can see it, and one that `hangs` hangs it.
"""

import os
import socket
import time
import uuid

from gpuperf.backends import discovery
from gpuperf.core.device import DeviceInfo


def listed():
    host = os.environ.get("SLURMD_NODENAME") or socket.gethostname()
    cards = [
        (f"GPU-{uuid.uuid5(uuid.NAMESPACE_DNS, f'{place}.{host}')}", state)
        for place, state in enumerate(os.environ["STAND_IN_CARDS"].split(","))
        if state != "gone"
    ]
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        cards = [x for index, x in enumerate(cards) if {str(index), x[0]} & {*visible.split(",")}]
    states = [state for _, state in cards]
    time.sleep(600 * ("hangs" in states))
    if "broken" in states or not cards:
        raise OSError("the driver answers cuInit with CUDA error 999.")
    return [DeviceInfo("cpu", "Stand-in", index, uuid=x) for index, (x, _) in enumerate(cards)]


discovery._driver_gpus = listed
discovery._require_packages = lambda gpu: None

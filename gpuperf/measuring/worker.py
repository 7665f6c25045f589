"""A process that holds the device. Started by the supervisor with its end of a pipe."""

import ctypes
import gc
import os
import signal
import sys
import traceback
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection
from typing import NoReturn

from gpuperf.backends.opening import device_class, open_device
from gpuperf.core.device import Device
from gpuperf.core.errors import OperationFault
from gpuperf.measuring.channel import Channel, Restart
from gpuperf.measuring.point import PointMeasurement
from gpuperf.measuring.status import Status
from gpuperf.measuring.tracing import Tracer

_PR_SET_PDEATHSIG = 1


_open = cache(open_device)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):  # A contender may have closed it.
            stream.flush()


def _leave(status: int) -> NoReturn:
    """Freeing anything can fail or hang, on a broken context or a contender's threads."""
    _flush()
    os._exit(status)


def _done(connection: Connection, result: object) -> None:
    _flush()
    connection.send(("done", result))


def _serve_point(connection: Connection, status: Status, tracer: Tracer) -> Device:
    _, (job, contender_ids) = connection.recv()  # which reads the file of a user's operation
    channel = Channel(connection, job.timeout_s, status)
    try:
        measurement = PointMeasurement(job, device := _open(job.device), channel, contender_ids)
        channel.send("environment", device.environment())
    except Exception as error:
        traceback.print_exc()
        channel.send("unusable", f"{type(error).__name__}: {error}")
        raise Restart from None
    _done(connection, None)
    while (request := connection.recv())[0] != "clear":
        try:
            result = measurement.step(request[0], *request[1])
        finally:
            if request[0] != "round":  # Those are many, and "close" follows them.
                tracer.note_mapped()
        _done(connection, result)
    return device


def serve(connection: Connection, status: Status, tracer: Tracer) -> None:
    try:
        while True:
            device = _serve_point(connection, status, tracer)
            gc.collect()
            device.clear()
            _done(connection, None)
    except OperationFault as fault:
        connection.send(("fault", str(fault)))
        _leave(0)
    except (Restart, EOFError):
        _leave(0)


def main() -> None:
    # Die with the supervisor, even by kill -9. Had it died already, the pipe would be closed.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    device_kind, (pipe, status, journal) = sys.argv[1], map(int, sys.argv[2:])
    for descriptor in (pipe, status, journal):
        os.set_inheritable(descriptor, False)
    with suppress(Exception):  # Opening the device reports it.
        device_class(device_kind)
    (tracer := Tracer(journal)).start()
    gc.freeze()  # The modules, which the collection after each point need not walk.
    try:
        serve(Connection(pipe), Status.shared_through(status), tracer)
    except BaseException:
        traceback.print_exc()
        _leave(1)


if __name__ == "__main__":
    main()

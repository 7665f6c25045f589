"""The process that holds the device. Started by the supervisor with its end of a pipe."""

import ctypes
import os
import signal
import sys
import traceback
from multiprocessing.connection import Connection

from gpuperf.backends.opening import open_device
from gpuperf.core.errors import OperationFault
from gpuperf.core.job import Job
from gpuperf.measuring.channel import Channel, Restart
from gpuperf.measuring.contest import Contest

_PR_SET_PDEATHSIG = 1


def serve(connection: Connection) -> None:
    try:
        job: Job = connection.recv()  # which reads the file of a user's operation
    except OperationFault as fault:
        connection.send(("fault", str(fault)))
        return
    channel = Channel(connection, job.timeout_s)
    try:
        device = open_device(job.device)
        contest = Contest(job, device, channel)
        channel.send("environment", device.environment())
    except Exception as error:
        traceback.print_exc()
        channel.send("unusable", f"{type(error).__name__}: {error}")
        return
    try:
        outcomes = contest.run()
    except Restart:
        return
    except OperationFault as fault:
        channel.send("fault", str(fault))
        return
    # Again, now that every library is loaded.
    channel.send("environment", device.environment())
    channel.send("finished", outcomes)


def main() -> None:
    # Die with the supervisor, even by kill -9. Had it died already, the pipe would be closed.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    serve(Connection(int(sys.argv[1])))
    sys.stdout.flush()
    sys.stderr.flush()
    # An orderly shutdown can hang on a broken context or a contender's threads.
    os._exit(0)


if __name__ == "__main__":
    main()

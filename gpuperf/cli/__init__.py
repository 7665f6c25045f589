"""The `gpuperf` command. Exit status: 0 fine, 1 a wrong or failed result, 2 bad usage or input."""

import signal
import sys

from gpuperf.core.errors import UsageError, plainly


def main() -> None:
    try:
        # Here, so that Ctrl-C during the imports is as quiet as later.
        from gpuperf.cli.commands import app

        app(prog_name="gpuperf")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except (UsageError, OSError) as error:
        print(plainly(error), file=sys.stderr)
        sys.exit(2)

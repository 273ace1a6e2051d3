"""The `isoboost` command."""

import os
import sys
import warnings
from collections.abc import Sequence

from .._base.errors import XGBoostError
from .arguments import UsageError, parse_arguments
from .compare import compare
from .evaluate import evaluate
from .explain import explain
from .export import export
from .output import printable, tell
from .predict import predict
from .report import report
from .system import devices, run
from .train import train

_COMMANDS = {
    "train": train,
    "predict": predict,
    "eval": evaluate,
    "report": report,
    "compare": compare,
    "explain": explain,
    "export": export,
    "devices": devices,
}
_FAILED, _MISUSED, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status."""
    try:
        arguments = parse_arguments(list(sys.argv[1:] if argv is None else argv))
        if arguments.command != "run":
            with warnings.catch_warnings():
                warnings.simplefilter("always", UserWarning)
                told: set[str] = set()
                warnings.showwarning = lambda message, *_, **__: _warn_once(str(message), told)
                _COMMANDS[arguments.command](arguments)
            sys.stdout.flush()
            return 0
    except UsageError as error:
        return _fail(str(error), _MISUSED)
    except BrokenPipeError:
        _discard_output()
        return _PIPE_CLOSED
    except OSError as error:  # files have their own messages, so this is the standard output
        _discard_output()
        return _fail(str(error), _FAILED)
    except (XGBoostError, ImportError) as error:
        return _fail(str(error), _FAILED)
    except MemoryError:
        return _fail("There is not enough memory.", _FAILED)
    except KeyboardInterrupt:
        tell("isoboost: interrupted")
        return _INTERRUPTED
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        return _fail(f"A fault in isoboost: {error!r}. PYTHONDEVMODE=1 shows where.", _FAILED)
    return run(arguments)  # its errors and warnings are the program's own


def _warn_once(message: str, told: set[str]) -> None:
    if message not in told:
        told.add(message)
        tell(f"warning: {message}")


def _fail(message: str, status: int) -> int:
    print(f"isoboost: error: {printable(message)}", file=sys.stderr)
    return status


def _discard_output() -> None:
    """Python would otherwise try again as it exits, and print a traceback."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

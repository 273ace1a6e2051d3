"""The private modules that pickles of release 0.1.0 name, and that have moved since.

Now a class or function sets `__module__` to the public module that exports it, and pickles name
that. So this table need not grow when a private module moves.
"""

import sys

from ._base import errors, library
from ._input import categories
from ._training import cross_validation, progress_bar

_MOVED = {
    "isoboost._categories": categories,  # Categories
    "isoboost._cross_validation": cross_validation,  # cv
    "isoboost._errors": errors,  # WrongTypeError
    "isoboost._library": library,  # build_info
    "isoboost._progress": progress_bar,  # the Bar of a ProgressBar, during a fit
}


def register_moved_modules() -> None:
    """pickle imports the package first, and then finds the old name already loaded."""
    sys.modules.update(_MOVED)

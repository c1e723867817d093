"""Keeping TensorFlow's start-up noise off the terminal."""

import contextlib
import faulthandler
import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator

VERBOSE_VARIABLE = "SQUAD_TF_VERBOSE"


@contextlib.contextmanager
def native_logs_hidden() -> Iterator[None]:
    """Drops what C++ code writes to stderr, and leaves Python's `sys.stderr` working.

    Some of TensorFlow's messages are written before, or regardless of, its own log level.
    """
    original, encoding = sys.stderr, sys.stderr.encoding
    if os.environ.get(VERBOSE_VARIABLE) or original is not sys.__stderr__:
        yield
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    for library in ("tensorflow", "absl"):
        logging.getLogger(library).addFilter(lambda record: record.levelno >= logging.ERROR)
    warnings.filterwarnings("ignore", module="keras|tensorflow|huggingface_hub")
    terminal = io.TextIOWrapper(
        os.fdopen(os.dup(2), "wb"), encoding, "backslashreplace", line_buffering=True
    )
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    sys.stderr = terminal
    faulthandler.enable(terminal)  # A native crash must still be seen.
    try:
        yield
    finally:
        faulthandler.disable()
        sys.stderr = original
        os.dup2(terminal.fileno(), 2)
        terminal.close()

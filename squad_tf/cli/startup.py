"""Importing TensorFlow, which is most of the wait for a short command."""

import gc
import importlib
import sys

# TensorFlow and Keras import these if they are installed, for features that no reader uses.
_OPTIONAL = ("jax", "matplotlib", "pandas", "scipy", "sklearn")


def import_tensorflow() -> None:
    """Imports it without its optional packages, which can still be imported afterwards."""
    if "tensorflow" in sys.modules:
        return
    hidden = [name for name in _OPTIONAL if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None fails an import.
    gc.disable()  # The import makes a million objects that all live on.
    try:
        importlib.import_module("tensorflow")
    finally:
        gc.freeze()
        gc.enable()
        for name in hidden:
            del sys.modules[name]

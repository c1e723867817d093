"""Compiling takes most of the tests' time, so all their processes share what XLA compiles.

This runs before TensorFlow is imported, and each process that a test starts inherits it.
"""

import os
import tempfile

XLA_CACHE_FLAG = "--tf_xla_persistent_cache_directory"

if "TF_XLA_FLAGS" not in os.environ:
    _cache = tempfile.TemporaryDirectory()
    os.environ["TF_XLA_FLAGS"] = f"{XLA_CACHE_FLAG}={_cache.name}"
# XLA's own passes all run. LLVM's would take longer than the tiny models that they speed up.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")

"""mlconform: an end-to-end conformance harness for ML platforms."""

import sys

from harness.moved import MovedModules

__version__ = "0.1.0"

sys.meta_path.append(MovedModules())

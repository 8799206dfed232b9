"""Hot-load: deployments whose weights are replaced while they serve.

Cases import from the modules. This file stays empty so that `doctor` loads nothing heavy.
"""

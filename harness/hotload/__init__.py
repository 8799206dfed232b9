"""Hot-load: servers whose weights are replaced while they serve. `hosted` and `engines` are the two kinds.

Each vendor has a folder. Cases import from the modules: this file stays empty so that `doctor` loads nothing heavy.
"""

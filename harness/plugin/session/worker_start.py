"""The first plugin that an xdist worker loads, ahead of the imports that the others make."""

from harness.start_up import quicken

quicken()

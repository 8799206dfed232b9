"""Hot-load: servers whose weights are replaced while they serve. `hosted` and `engines` are the two kinds.

Each vendor has a folder. Nothing here may load numpy, since `list` and `doctor` import it.
"""

from harness.hotload.errors import Code, expect_refusal
from harness.hotload.hosted.session import HostedHotload
from harness.hotload.session import Hotload

__all__ = ["Code", "HostedHotload", "Hotload", "expect_refusal"]

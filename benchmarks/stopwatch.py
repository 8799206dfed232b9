"""Runs its arguments, and prints their exit code, seconds, CPU seconds and peak MiB.

It is a small process of its own, because Linux starts a child's peak memory at its parent's.
"""

import os
import subprocess
import sys
import time

began = time.monotonic()
process = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(process.pid, 0)
seconds, process.returncode = time.monotonic() - began, os.waitstatus_to_exitcode(status)
print([process.returncode, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024])

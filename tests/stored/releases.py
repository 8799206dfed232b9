"""What users stored, in a folder for each commit that wrote it.

The files are never edited. Only the writer's own paths were replaced, by /home/user, before `sign` ran.
"""

from pathlib import Path

FIRST = Path(__file__).with_name("c9169c6")
SECOND = Path(__file__).with_name("8b7ee84")

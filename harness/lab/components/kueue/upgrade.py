"""The lab's upgrade command. It moves a lab's Kueue to the other stack. Usage: LAB_FOLDER."""

import sys

from harness.lab.lab import Lab

if __name__ == "__main__":
    print("Kueue is now", Lab(sys.argv[1]).control("kueue", "kueue_other_stack"))

"""The commands by which a site's target stops and starts a node. Usage: LAB_FOLDER stop|start NODE."""

import sys

from harness.lab.lab import Lab

if __name__ == "__main__":
    Lab(sys.argv[1]).control("cluster", f"{sys.argv[2]}_node", node=sys.argv[3])

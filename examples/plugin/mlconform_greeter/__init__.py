"""Teaches mlconform a small operator, which answers each Greeting in its status."""

from pathlib import Path

FOLDER = Path(__file__).parent  # it holds cases/ and manifests/
GROUP = "greeter.example.com"

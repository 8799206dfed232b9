"""The stand-in for Vast.ai: its API and its market."""

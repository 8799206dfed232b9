"""The real llama.cpp server as the target's `endpoint`, and a proxy before it that faults can spoil."""

"""One folder an operator. Each declares itself in its `operator.py`, which an entry point names."""

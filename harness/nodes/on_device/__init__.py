"""Judges what `python -m fixtures.on_device` saved, with the cases' own judges."""

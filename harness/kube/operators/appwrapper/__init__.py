"""AppWrapper, which is only read."""

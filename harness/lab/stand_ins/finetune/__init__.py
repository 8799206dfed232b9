"""A stand-in for Prime Intellect's hosted training. It shares no code with the driver."""

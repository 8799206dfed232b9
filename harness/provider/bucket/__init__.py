"""The bucket through which jobs report, and in which a run shows that it is alive."""

"""From figures to blame. Nothing here talks to a cluster, so all of it can be simulated."""

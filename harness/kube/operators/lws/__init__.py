"""LeaderWorkerSet: one replica of a model is a group of pods."""

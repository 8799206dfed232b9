"""Makes an A and a B whose answers are known beforehand: from a model's folder, or from nothing."""

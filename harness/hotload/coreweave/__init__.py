"""CoreWeave Dedicated Inference."""

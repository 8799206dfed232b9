"""A stand-in for CoreWeave Dedicated Inference. Only `part` may import the harness's driver."""

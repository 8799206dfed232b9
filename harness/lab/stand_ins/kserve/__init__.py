"""A stand-in for KServe's controller in Standard mode. The Deployments and pods that it makes are real."""

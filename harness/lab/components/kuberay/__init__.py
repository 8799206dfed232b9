"""KubeRay, and an image with Ray."""

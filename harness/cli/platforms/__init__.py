"""The commands that look at a platform or its manifests, or run cases on one."""

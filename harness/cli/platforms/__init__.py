"""The commands that inspect a platform or its manifests, or run cases on one."""

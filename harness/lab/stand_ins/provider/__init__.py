"""Stand-ins for RunPod serverless and Vast.ai. Their containers are real processes on this machine."""

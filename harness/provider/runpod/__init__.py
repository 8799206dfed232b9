"""RunPod serverless."""

"""The stand-in for RunPod serverless: its management API, its queue and its workers."""

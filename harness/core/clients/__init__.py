"""The HTTP and S3 clients that the drivers share, and their one way to retry."""

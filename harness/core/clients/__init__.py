"""The HTTP and S3 clients that the hosted drivers share."""

"""The cluster's default StorageClass, which gives volumes that every node shares."""

STORAGE_CLASS = "lab-rwx"

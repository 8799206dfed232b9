"""`mlconform plan`: continues a cluster's state on a private Kueue, applies files to it, and sees who moves."""

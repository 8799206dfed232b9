"""Gets programs into the cache, from conda-forge, PyPI, Debian and Go modules."""

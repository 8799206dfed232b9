"""Signs a run's folder as an in-toto statement in a DSSE envelope, and checks one. Nothing leaves the machine."""

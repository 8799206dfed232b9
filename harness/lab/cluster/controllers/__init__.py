"""The controllers that the lab brings itself: volumes, a DRA driver and the KServe stand-in."""

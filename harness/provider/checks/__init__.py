"""The mechanics behind single cases, one file a subject."""

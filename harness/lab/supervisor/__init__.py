"""Starts the parts of the lab, keeps them running and ends every process of theirs."""

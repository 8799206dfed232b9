"""What a run has made: its names, its ledger, what it costs, and removing it again."""

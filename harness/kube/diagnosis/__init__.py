"""Why a job is not running. It serves `explain`, C25 and every wait that fails."""

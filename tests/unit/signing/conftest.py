from tests.report.helpers import in_process  # noqa: F401

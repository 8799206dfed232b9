from tests.report.helpers import in_process, make_report  # noqa: F401

from tests.check.conftest import check, static  # noqa: F401

import os

import pytest

pytest.register_assert_rewrite("harness", "scoring")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """CI has all that the tests need, so there a skip is a failure."""
    result = (yield).get_result()
    if result.skipped and os.environ.get("PYHANG_TEST_NO_SKIPS"):
        result.outcome = "failed"
        result.longrepr = f"skipped: {result.longrepr[2]}"

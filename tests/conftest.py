import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import TESTDATA

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    folder = Path(os.environ.get("GENOSCAN_REFERENCE_DATA", TESTDATA.parent.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set GENOSCAN_REFERENCE_DATA to the folder of reference data")
    return folder.absolute()


@pytest.fixture(scope="session")
def genotypes(reference_data):
    return reference_data / "genotypes"


def pytest_sessionfinish(session):
    """In CI a skipped test is a missing tool or data set, and so a failure."""
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("CI"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED

import os

import pytest


def need(present, what):
    """Skip on a machine that lacks `what`. In CI, where everything is installed, fail instead."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")

"""What the tests need of the machine. A test that lacks something is skipped, except in CI."""

import os
import shutil

import pytest


def lacking(reason):
    if os.environ.get("KEENSIGHT_TESTS_NEED_ALL"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin") or lacking(f"{name} is not installed")

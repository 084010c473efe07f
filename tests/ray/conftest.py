import os
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = [str(ROOT / name) for name in ("examples", "tests/python", "tests/ray")]
sys.path += FOLDERS
# Ray's workers inherit the environment, and import the tests' classes by name.
os.environ["PYTHONPATH"] = os.pathsep.join([*FOLDERS, os.environ.get("PYTHONPATH", "")])
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

from local_cluster import local_cluster  # noqa: E402


@pytest.fixture(scope="session")
def cluster_processes():
    """Starts a cluster of two nodes, and gives a function that lists its processes."""
    import psutil
    import ray.data

    def processes():
        return psutil.Process().children(recursive=True)

    with local_cluster([2, 2]):
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        yield processes
        started = processes()

    def is_running(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while (left := list(filter(is_running, started))) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not left

"""A Ray cluster of several nodes on this machine, which talks to nothing beyond loopback.

Import this before Ray, which reads its environment as it loads.
"""

import contextlib
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator, Sequence
from unittest import mock

SETTINGS = {
    # Despite its name, this is what makes a node take 127.0.0.1 on any system. Otherwise Ray finds
    # its address by routing a socket to a public name server, and listens on every interface.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_USAGE_DISABLED": "1",
}

if "ray" in sys.modules and not SETTINGS.items() <= os.environ.items():
    raise ImportError("import local_cluster before ray, or its settings come too late")
os.environ.update(SETTINGS)
os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))  # Or Ray stores one under ~/.ray.


@contextlib.contextmanager
def local_cluster(cpus: Sequence[int] = (1, 1)) -> Iterator[None]:
    """Connects this process to a new cluster with one node for each number of CPUs."""
    import ray
    from ray.cluster_utils import Cluster

    # No accelerators are declared, as describing a TPU asks the cloud's metadata service.
    node = {"node_ip_address": "127.0.0.1", "num_gpus": 0, "object_store_memory": 500 * 2**20}
    cluster = Cluster()
    with (
        tempfile.TemporaryDirectory(prefix="ray-") as folder,
        mock.patch.dict(os.environ, RAY_TMPDIR=folder),
    ):
        try:
            # With the dashboard and usage reports off, Ray would still start the dashboard's
            # process, which asks three clouds' metadata services where it is. No setting stops it.
            with mock.patch("ray._private.node.Node.start_api_server"):
                for index, count in enumerate(cpus):
                    head = {"include_dashboard": False, "no_monitor": True}
                    settings = node | head if index == 0 else node
                    cluster.add_node(num_cpus=count, resources={"TPU": 0}, **settings)
            ray.init(cluster.address, logging_level="warning")
            yield
        finally:
            ray.shutdown()
            cluster.shutdown()

"""A real Ray cluster on loopback. It obeys lines of input, and ends when its input does."""

import os
import sys
from unittest.mock import patch

import ray._private.services
from ray.cluster_utils import Cluster

if __name__ == "__main__":
    ray._private.services.start_api_server = lambda *a, **k: ("", None)  # it asks metadata hosts
    size = {"num_cpus": 1, "object_store_memory": 100 * 2**20}
    quick = {
        "health_check_initial_delay_ms": 0,
        "health_check_period_ms": 500,
        "health_check_timeout_ms": 5000,
        "health_check_failure_threshold": 4,
    }
    bare = {"include_dashboard": False, "no_monitor": True, "include_log_monitor": False}
    head = {**size, **bare, "_system_config": quick}
    cluster = Cluster(initialize_head=True, head_node_args=head)
    try:
        nodes = [cluster.add_node(**size) for _ in range(2)]
        print(cluster.address, flush=True)
        for line in sys.stdin:
            match line.split():
                case ["add", *path]:  # which is searched first for modules
                    with patch.dict(os.environ, {"PYTHONPATH": path[0]} if path else {}):
                        nodes.append(node := cluster.add_node(**size))
                case ["kill", *newest]:
                    cluster.remove_node(node := nodes.pop(-len(newest)), allow_graceful=False)
            print(node.node_id, flush=True)
    finally:
        cluster.shutdown()

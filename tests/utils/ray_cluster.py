"""Starts a Ray cluster with a one-core node in each directory given, and prints its address."""

import os
import signal
import sys

from ray.cluster_utils import Cluster

if __name__ == "__main__":
    cluster = Cluster(enable_token_auth=True)
    for directory in sys.argv[1:]:
        os.chdir(directory)
        cluster.add_node(num_cpus=1, include_dashboard=False)
    print(cluster.address, flush=True)
    signal.pause()

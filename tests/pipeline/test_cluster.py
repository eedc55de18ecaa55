"""`extract --ray`, on a real cluster of two nodes on loopback."""

import os
import shutil

import pytest
from click.testing import CliRunner

from img2kg.cli import main
from img2kg.pipeline.results import Results

ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, keeps all of Ray on loopback
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "500",
}


@pytest.fixture
def cluster(monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    ray = pytest.importorskip("ray")
    from ray.cluster_utils import Cluster

    # The head's API server probes cloud metadata addresses, even with usage reporting off.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
    cluster = Cluster()
    node = {"num_cpus": 2, "num_gpus": 0, "object_store_memory": 10**8}
    try:
        cluster.add_node(**node, node_ip_address="127.0.0.1", include_dashboard=False)
        cluster.add_node(**node, node_ip_address="127.0.0.1")
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()


def run(*arguments):
    return CliRunner().invoke(main, ["extract", *map(str, arguments)], catch_exceptions=False)


def test_the_graph_equals_a_local_run_though_a_node_dies(
    cluster, models, add_strips, examples, folder, monkeypatch
):
    add_strips(range(24))
    shutil.copy(examples / "coffee.jpg", folder / os.fsdecode(b"caf\xe9.jpg"))
    shutil.copy(examples / "coffee.jpg", folder / "copy.jpg")
    (folder / "damaged.jpg").write_text("not a picture")
    keep = Results.keep

    def keep_and_kill(*arguments):
        for node in list(cluster.worker_nodes):
            cluster.remove_node(node, allow_graceful=False)
        return keep(*arguments)

    monkeypatch.setattr(Results, "keep", keep_and_kill)
    remote = run(folder, "--ray", cluster.address)
    assert (remote.exit_code, models.loads, cluster.worker_nodes) == (3, 0, set()), remote.stderr
    assert "26 photos" in remote.stderr
    assert "25 analysed" in remote.stderr
    assert "damaged.jpg: damaged" in remote.stderr
    assert remote.stdout_bytes == run(folder, "--device", "cpu", "--no-cache").stdout_bytes
    assert "(0 analysed" in run(folder, "--ray", cluster.address).stderr
    (terms := folder.parent / "terms.txt").write_text("espresso")
    with_terms = run(folder, "--ray", cluster.address, "--concepts", terms)
    assert "(0 analysed" in with_terms.stderr
    assert "concept/Espresso" in with_terms.stdout
    assert "has no cuda device" in run(folder, "--ray", cluster.address, "--device", "cuda").stderr

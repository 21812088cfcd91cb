"""Two replicas on a local Ray that stays on loopback. Run with `pytest -m cluster`."""

import json
import os
import select
import socket
import sys

import httpx2
import psutil
import pytest

from local_inference.server import extract_rows, listen, replicated_app
from local_inference.server.guard import is_loopback

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(900)]
SMALL = {"context_tokens": 1024}


@pytest.fixture(scope="module")
def ray(tmp_path_factory, model_path):
    assert "ray" not in sys.modules, "Ray reads its settings when it is first imported."
    home = tmp_path_factory.mktemp("home")
    # Without this file Ray asks the clouds' metadata services where it runs, even with its statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")

    def refuse_other_addresses():
        """So that a replica which would listen on every interface fails the test without doing so."""
        from ray.serve._private import replica

        def add_port(server, address, original=replica.add_port_to_grpc_server):
            assert address == "127.0.0.1:0"
            return original(server, address)

        replica.add_port_to_grpc_server = add_port

    with pytest.MonkeyPatch.context() as patch, socket.create_server(("127.0.0.1", 0)) as trap:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # On any system, this keeps Ray on loopback.
        # Any HTTP request for another host would end here.
        for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
            patch.setenv(name, f"http://127.0.0.1:{trap.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            patch.setenv(name, "127.0.0.1,localhost")
        import ray

        ray.init(
            "local",
            num_cpus=4,
            include_dashboard=False,
            object_store_memory=200 << 20,
            runtime_env={"worker_process_setup_hook": refuse_other_addresses},
        )
        try:
            assert all(is_loopback(address) for address in listening_addresses())
            assert (home / ".ray" / "auth_token").exists(), "The docs say that Ray's ports need its token."
            yield ray
        finally:
            ray.shutdown()
        assert not select.select([trap], [], [], 0)[0], "Ray tried to reach another host."


def listening_addresses():
    ours = {os.getpid(), *(child.pid for child in psutil.Process().children(recursive=True))}
    return {link.laddr.ip for link in psutil.net_connections() if link.pid in ours and link.status == "LISTEN"}


@pytest.fixture
def cluster(ray, model_path):
    from ray import serve

    with listen() as free:
        port = free.getsockname()[1]
    serve.start(http_options={"host": "127.0.0.1", "port": port})
    try:
        serve.run(replicated_app(str(model_path), engine_options=SMALL, api_key="key"))
        assert listening_addresses() and all(is_loopback(address) for address in listening_addresses())
        with httpx2.Client(base_url=f"http://127.0.0.1:{port}/v1", timeout=120, trust_env=False) as client:
            assert client.get("/models").status_code == 401
            client.headers["authorization"] = "Bearer key"
            yield client
    finally:
        serve.shutdown()


def replica_ids():
    from ray.serve.context import _get_global_client

    details = _get_global_client().get_serve_details()["applications"]["default"]["deployments"]["local-inference"]
    return {replica["pid"] for replica in details["replicas"] if replica["state"] == "RUNNING"}


def test_conversations_stay_on_a_replica_and_outlive_it(cluster, eventually):
    words = ["apple", "river", "stone", "cloud", "tiger", "piano"]

    def ask(word, **fields):
        body = {"messages": [{"role": "user", "content": f"{word} " * 30}], "max_tokens": 2, **fields}
        return cluster.post("/chat/completions", json=body, headers={"x-session-id": word})

    def evaluated(word):
        usage = ask(word).raise_for_status().json()["usage"]
        return usage["prompt_tokens"] - usage["prompt_tokens_details"]["cached_tokens"]

    assert all(evaluated(word) > 30 for word in words)
    assert [evaluated(word) for word in words * 3] == [1] * 18
    assert ask("apple", stream=True).text.endswith("data: [DONE]\n\n")

    victim, survivor = replica_ids()
    assert victim in {child.pid for child in psutil.Process().children(recursive=True)}
    psutil.Process(victim).kill()
    assert [ask(word).status_code for word in words] == [200] * 6
    eventually(lambda: len(replica_ids() - {victim}) == 2)
    assert survivor in replica_ids()
    assert [ask(word).status_code for word in words] == [200] * 6


def test_extraction_stage(ray, model_path):
    schema = {"type": "object", "properties": {"city": {"enum": ["Rome", "Oslo"]}}, "required": ["city"]}
    texts = ["I live in Rome.", None, "long " * 2000, "I live in Oslo."]
    dataset = ray.data.from_items([{"id": index, "text": text} for index, text in enumerate(texts)])
    stage = extract_rows(dataset, str(model_path), schema, engine_options=SMALL)
    rome, empty, too_long, oslo = sorted(stage.take_all(), key=lambda row: row["id"])
    assert [json.loads(row["extracted"])["city"] for row in (rome, oslo)] == ["Rome", "Oslo"]
    assert (rome["extraction_error"], empty["extracted"], too_long["extracted"]) == (None, None, None)
    assert "no text" in empty["extraction_error"]
    assert "context holds 1024" in too_long["extraction_error"]

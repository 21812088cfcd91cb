"""A real TLS server on loopback that plays the hub and any other file host, faults included."""

import hashlib
import importlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest
import trustme
from huggingface_hub import constants

from local_inference import Catalog, Manifest, ModelManager
from local_inference.delivery.transport import HttpDownloader
from local_inference.testing import FakeClock, FakeProbe

REVISION = "a" * 40


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    @property
    def offset(self):
        return int(self.headers.get("Range", "bytes=0-")[6:-1])

    def reply(self, status, body=b"", headers=None, *, length=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body) if length is None else length} | (headers or {})).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def redirect(self, location, status=302):
        self.reply(status, headers={"Location": location})

    def serve(self, data, *, status=None, stop=None):
        """Honours Range. `stop` cuts the connection at that byte of the file."""
        start = self.offset
        if start >= len(data) > 0:
            return self.reply(416)
        headers = {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"} if start else {}
        return self.reply(status or (206 if start else 200), data[start:stop], headers, length=len(data) - start)

    def do_GET(self):
        server = self.server
        server.seen.append(self)
        if server.script:
            server.script.pop(0)(self)
        else:
            self.serve_file()

    def serve_file(self):
        if (data := self.server.files.get(unquote(self.path))) is not None:
            self.serve(data)
        else:
            self.reply(404)

    def do_CONNECT(self):
        self.server.seen.append(self)
        self.reply(403)


class Server(ThreadingHTTPServer):
    """`script` holds one function for each of the next requests; after it, `files` are served."""

    def __init__(self, context=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if context:
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if context else 'http'}://127.0.0.1:{self.server_port}"
        self.files, self.script, self.seen = {}, [], []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, address):
        """Clients hang up on purpose."""

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    @property
    def offsets(self):
        return [request.offset for request in self.seen]

    def publish(self, data, name="model"):
        """Serves a GGUF and returns the manifest that promises it."""
        self.files[f"/{name}.gguf"] = data
        file = {"url": f"{self.url}/{name}.gguf", "sizeBytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        entry = {"id": name, "version": 1, "displayName": name, "params": "1B", "quant": "Q4_0", "format": "gguf"}
        needs = {"minPhysicalRamMB": 1, "minAvailableMemoryMB": 1, "minFreeDiskMB": 1}
        models = [entry | {"file": file, "requirements": needs}]
        return Manifest.parse({"schemaVersion": 1, "manifestVersion": "1", "models": models})

    def add_repo(self, repo, files, revision=REVISION):
        tree = []
        for path, data in files.items():
            self.files[f"/{repo}/resolve/{revision}/{path}"] = data
            entry = {"type": "file", "path": path, "size": len(data)}
            entry["oid"] = hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
            if path.endswith((".gguf", ".safetensors")):
                entry |= {"oid": "0" * 40, "lfs": {"oid": hashlib.sha256(data).hexdigest(), "size": len(data)}}
            tree.append(entry)
        self.files[f"/api/models/{repo}/revision/main"] = json.dumps({"sha": revision}).encode()
        self.files[f"/api/models/{repo}/tree/{revision}?recursive=true"] = json.dumps(tree).encode()
        return tree


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    authority, bundle = trustme.CA(), tmp_path_factory.mktemp("tls") / "ca.pem"
    authority.cert_pem.write_to_path(bundle)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context, bundle


@pytest.fixture
def set_hub_variable():
    """Sets a variable, or with None removes it, as if before the launch: the hub's client reads them on import."""
    with pytest.MonkeyPatch.context() as patch:

        def set_variable(name, value):
            if value is None:
                patch.delenv(name, raising=False)
            else:
                patch.setenv(name, value)
            importlib.reload(constants)

        before = dict(vars(constants))
        yield set_variable
        vars(constants).update(before)


@pytest.fixture
def root(tmp_path, monkeypatch, set_hub_variable):
    """An empty home for models, with a space and an accent in its path, and none of the developer's hub settings."""
    root = tmp_path / "Données d'été"
    monkeypatch.setenv("LOCAL_INFERENCE_HOME", str(root))
    monkeypatch.setenv("HF_TOKEN", "hf_made_up_for_tests")
    # In this order, since the two are one variable on Windows.
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("HF_ENDPOINT", raising=False)
    set_hub_variable("HF_HUB_CACHE", str(tmp_path / "hub"))
    for name in ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "HF_HUB_DISABLE_IMPLICIT_TOKEN", "HF_HUB_DOWNLOAD_TIMEOUT"):
        set_hub_variable(name, None)
    return root


@pytest.fixture
def server(tls, root, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tls[1]))
    with Server(tls[0]) as server:
        yield server


@pytest.fixture
def hub(tls, server, monkeypatch):
    with Server(tls[0]) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        yield hub


@pytest.fixture
def plain_server():
    with Server() as server:
        yield server


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def manager_for(root, clock):
    def make(manifest=None, *, stall_seconds=30, **options):
        options = {"downloader": HttpDownloader(stall_seconds), "probe": FakeProbe(), "clock": clock} | options
        return ModelManager(root, Catalog(manifest), **options)

    return make

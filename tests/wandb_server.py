"""A W&B server on loopback for the real client, and the variables that keep it from any other."""

import gzip
import json
import os
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "a" * 40


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.received, self.runs, self.strays = [], [], []
        self.refuses = False
        self.answering = threading.Event()
        self.answering.set()

    @property
    def text(self):
        return b"\n".join(self.received).decode(errors="replace")

    def answer(self, query, variables):
        if "upsertBucket" in query:
            self.runs.append(variables)
            project = {"name": variables.get("project"), "entity": {"name": "team"}}
            return {
                "upsertBucket": {"bucket": {"id": "1", "name": variables.get("name"), "project": project}}
            }
        if "createRunFiles" in query:
            files = [{"name": name, "uploadUrl": f"{self.url}/upload"} for name in variables["files"]]
            return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files}}
        if "createArtifact(" in query:
            return {"createArtifact": {"artifact": {"id": "1", "state": "COMMITTED", "artifactSequence": {}}}}
        viewer = {"id": "1", "entity": "team", "username": "user", "teams": {"edges": []}}
        return {"viewer": viewer, "project": None}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        if not self.path.startswith("/"):  # as a proxy, it is asked for another host
            self.server.strays.append(self.path)
            return self.reply(403, {})
        self.server.received.append(self.path.encode() + b" " + body)
        self.server.answering.wait()
        if self.server.refuses:
            return self.reply(401, {"errors": [{"message": "user is not logged in"}]})
        if self.path.endswith("graphql"):
            request = json.loads(body)
            return self.reply(200, {"data": self.server.answer(request["query"], request.get("variables"))})
        return self.reply(200, {})

    do_GET = do_PUT = do_CONNECT = do_POST

    def reply(self, status, content):
        with suppress(ConnectionError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving(monkeypatch, home):
    """Nobody is logged in, and the client's files are under `home`."""
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            monkeypatch.delenv(name)
        for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
            monkeypatch.setenv(name, str(home / name))
        for name in ("WANDB_BASE_URL", "WANDB__STATS_COREWEAVE_METADATA_BASE_URL"):
            monkeypatch.setenv(name, server.url)
        for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, server.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, "127.0.0.1")
        monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
        try:
            yield server
        finally:
            server.answering.set()
            server.shutdown()
    assert not server.strays

"""A real registry from Maven's artifacts, a gateway to put before it, and one in memory."""

import json
import shutil
import ssl
import subprocess
import tarfile
import tempfile
import threading
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from uuid import UUID

from stream_nb.errors import RegistryAway
from stream_nb.formats.registry.registry_client import Registered
from tests.support.broker import CACHE, free_port
from tests.support.cluster import until

APICURIO = "io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all"


def fetch_apicurio():
    home = CACHE / "apicurio"
    if not home.exists():
        CACHE.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=CACHE))
        goal = ["dependency:copy", f"-Dartifact={APICURIO}", f"-DoutputDirectory={folder}"]
        subprocess.run(["mvn", "-q", "-B", *goal], check=True, cwd=folder)
        with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
            archive.extractall(folder / "app", filter="data")
        with suppress(OSError):  # another test process was quicker
            (folder / "app").rename(home)
        shutil.rmtree(folder)
    return next(home.glob("*runner.jar"))


@contextmanager
def apicurio():
    """The URL of its Confluent-compatible API. It keeps schemas in memory."""
    port = free_port()
    options = ["-Xmx400m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    options += ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    url = f"http://127.0.0.1:{port}/apis/ccompat/v6"

    def is_up():
        assert process.poll() is None, "the registry did not start"
        with suppress(OSError), urllib.request.urlopen(f"{url}/subjects", timeout=10):
            return True

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["java", *options, "-jar", fetch_apicurio()], **quiet) as process:
        try:
            until(is_up, 200, 0.2)
            yield url
        finally:
            process.kill()


class Gateway(ThreadingHTTPServer):
    """Adds what a hosted registry has: TLS, a login, outages, and GUIDs, here an id's digits."""

    def __init__(self, upstream, authorization=None, certificate=None):
        super().__init__(("127.0.0.1", 0), _Forward)
        self.upstream, self.authorization = upstream, authorization
        self.failure, self.requests = None, []  # a status to answer with; each path asked for
        self.url = f"http{'s' * bool(certificate)}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Forward(BaseHTTPRequestHandler):
    def do_GET(self):
        gateway, path = self.server, self.path
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
        gateway.requests.append(path)
        if gateway.authorization not in (None, self.headers.get("Authorization")):
            return self._answer(401, b'{"error_code": 401, "message": "Unauthorized"}')
        if gateway.failure:
            return self._answer(gateway.failure, b"<h1>Down for repairs</h1>")
        if path.startswith("/schemas/guids/"):
            path = f"/schemas/ids/{UUID(path.split('/')[3][:36]).int}"
        request = urllib.request.Request(
            gateway.upstream + path, body, {"Content-Type": "application/json"}
        )
        try:
            with urllib.request.urlopen(request, timeout=60) as answer:
                self._answer(answer.status, answer.read())
        except urllib.error.HTTPError as error:
            self._answer(error.code, error.read())

    do_POST = do_GET

    def _answer(self, status, body):
        with suppress(OSError):  # the client gave up
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class MemoryRegistry:
    """In place of `RegistryClient`."""

    def __init__(self):
        self.schemas, self.subjects, self.requests, self.away = {}, {}, 0, False

    def add(self, schema, kind="AVRO", subject="events-value", references=(), number=None):
        """Returns the five bytes that name it."""
        number = number or len(self.schemas) + 1
        text = schema if kind == "PROTOBUF" else json.dumps(schema)
        self.schemas[number] = Registered(kind, text, dict(references))
        self.subjects[number] = subject
        return b"\0" + number.to_bytes(4)

    def schema(self, schema_id):
        self._count()
        return self.schemas.get(schema_id)

    def ids_under(self, prefixes):
        self._count()
        return {number for number, name in self.subjects.items() if name.startswith(prefixes)}

    def close(self):
        pass

    def _count(self):
        self.requests += 1
        if self.away:
            raise RegistryAway("away")

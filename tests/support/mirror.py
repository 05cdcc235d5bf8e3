"""A mirror of the catalogue's models on 127.0.0.1, which the `mirror` fixture starts."""

import re
import ssl
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from program import SHARED


def published(name: str) -> bytes | None:
    """The bytes of a file such as yolo-fastest-1.1.cfg, if the shared folder has it."""
    data = SHARED / "data"
    stem = Path(name).stem
    places = [data / "models" / stem / name, data / "cfg/alexeyab" / name, data / "onnx" / name]
    if name.startswith("yolov") and name.endswith(".names"):
        places.append(data / "models/yolo-fastest-1.1/yolo-fastest-1.1.names")
    return next((place.read_bytes() for place in places if place.is_file()), None)


@dataclass(frozen=True)
class Request:
    path: str
    headers: Message

    @property
    def name(self) -> str:
        return self.path.partition("?")[0].rpartition("/")[2]


class Reply(BaseHTTPRequestHandler):
    """One request, and the means to answer it."""

    server: "Mirror"
    body: bytes | None  # of the file that was asked for

    def do_GET(self) -> None:
        request = Request(self.path, self.headers)
        self.server.requests.append(request)
        self.body = published(request.name)
        faults = self.server.faults[request.name]
        with suppress(ConnectionError, ssl.SSLError):
            (faults.pop(0) if faults else Reply.send_file)(self)

    def send(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            if value:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def send_file(self, most: int | None = None) -> None:
        """Answers as a good server does, but stops after `most` bytes."""
        if self.body is None:
            return self.send(404, b"<html>Not found</html>")
        size = len(self.body)
        wanted = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        start = int(wanted[1]) if wanted else 0
        if start >= size:
            return self.send(416)
        headers = {"Content-Length": str(size - start)}
        if wanted:
            headers["Content-Range"] = f"bytes {start}-{size - 1}/{size}"
        return self.send(206 if wanted else 200, self.body[start:][:most], headers)

    def log_message(self, *_: Any) -> None:
        pass


class Mirror(ThreadingHTTPServer):
    """Serves URL/NAME.cfg, .weights, .names and .onnx, within a `with` block.

    `requests` records what was asked. `faults["NAME.weights"]` lists functions of a Reply, each of
    which answers one request for that file in place of the mirror.
    """

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Reply)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.requests: list[Request] = []
        self.faults: dict[str, list[Callable[[Reply], object]]] = defaultdict(list)

    @property
    def fetched(self) -> list[str]:
        """The names of the files that were asked for, in order."""
        return [request.name for request in self.requests]

    def __enter__(self) -> "Mirror":
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

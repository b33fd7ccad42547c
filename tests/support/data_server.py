"""A local stand-in for Gazebo Fuel and Poly Haven, which pages, fails and cuts off replies."""

import hashlib
import io
import json
import threading
import zipfile
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

_PAGE = 2


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


class DataServer(ThreadingHTTPServer):
    """`faults` maps a path's ending to what its next replies suffer: a status, cut, garble, no_range or hang."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.scans, self.assets = {}, {"hdris": {}, "textures": {}}
        self.faults, self.requests = defaultdict(list), []
        self.hanging, self.release = threading.Event(), threading.Event()

    def body(self, path, query):
        match [unquote(part) for part in path.split("/")[1:]]:
            case ["1.0", "GoogleResearch", "models"]:
                names = list(self.scans)[(int(query["page"][0]) - 1) * _PAGE :][:_PAGE]
                return [{"name": name, "license_name": "Attribution 4.0"} for name in names] or None
            case ["1.0", "GoogleResearch", "models", name, "1", archive] if archive == f"{name}.zip":
                return self.scans.get(name)
            case ["assets"]:
                return {name: {"authors": {"The photographer": "All"}} for name in self.assets[query["type"][0]]}
            case ["files", name]:
                kind = "hdris" if name in self.assets["hdris"] else "textures"
                data = self.assets[kind][name]
                entry = {"url": f"{self.address}/dl/{kind}/{name}", "md5": hashlib.md5(data).hexdigest()}
                if kind == "hdris":
                    return {"hdri": {"1k": {"exr": {}, "hdr": entry}}, "tonemapped": {}}
                return {"Displacement": {"1k": {"jpg": {}}}, "Diffuse": {"1k": {"jpg": entry}}}
            case ["dl", kind, name]:
                return self.assets[kind][name]

    def asked(self, ending):
        return [headers for path, headers in self.requests if path.endswith(ending)]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        server.requests.append((url.path, self.headers))
        fault = next(
            (faults.pop(0) for end, faults in server.faults.items() if url.path.endswith(end) and faults), None
        )
        body = server.body(url.path, parse_qs(url.query))
        body = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        start = 0 if fault == "no_range" else int(self.headers.get("Range", "bytes=0-")[6:-1])
        status = 404 if body is None else 416 if start >= len(body) else 206 if start else 200
        status = fault if isinstance(fault, int) else status
        body = body[start:] if status < 300 else b""
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Retry-After", "0")
        self.end_headers()
        half = len(body) // 2
        if fault == "garble":
            body = body[:half] + bytes(byte ^ 255 for byte in body[half:])
        self.wfile.write(body[:half] if fault in ("cut", "hang") else body)
        if fault == "hang":
            server.hanging.set()
            server.release.wait(60)

    def log_message(self, *arguments):
        pass

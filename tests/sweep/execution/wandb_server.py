"""A stand-in for a self-hosted Weights & Biases. It writes each request to the file it is given."""

import base64
import gzip
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT, KEY = 8998, "k" * 40
URL = f"http://127.0.0.1:{PORT}"
PROJECT = {"id": "1", "name": "cgl-sweep", "entity": {"id": "1", "name": "lab"}}
ANSWERS = {
    "viewer": {"id": "1", "entity": "lab", "username": "lab", "flags": "{}"},
    "upsertBucket": {"bucket": {"id": "1", "name": "run", "project": PROJECT}, "inserted": True},
    "createRunFiles": {"runID": "1", "uploadHeaders": [], "files": []},
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        known = login.decode() == f"api:{KEY}"
        if known:
            with Path(sys.argv[1]).open("ab") as requests:
                requests.write(body + b"\n")
        data = {name: answer for name, answer in ANSWERS.items() if name.encode() in body}
        reply = json.dumps({"data": data}).encode()
        self.send_response(200 if known else 401)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()

"""A web service for an exported model. It needs no torch.

python examples/serve.py model.onnx
curl localhost:8000 --json '{"texts": ["some text"]}'
"""

import argparse
import json
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from dpcnn import InputError, OnnxClassifier

MOST_BYTES = 100_000  # of a request. It bounds the memory that one text can take


class Handler(BaseHTTPRequestHandler):
    timeout = 10  # seconds for a client to send its request

    def __init__(self, model: OnnxClassifier, *arguments) -> None:
        self.model = model
        super().__init__(*arguments)

    def do_POST(self) -> None:
        size = self.headers.get("Content-Length", "")
        if not size.isdecimal() or len(size) > 9 or int(size) > MOST_BYTES:
            self.reply(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, {"error": f"Send a length, of up to {MOST_BYTES} bytes."})
            return
        try:
            probabilities = self.model.predict_proba(json.loads(self.rfile.read(int(size)))["texts"])
        except InputError as error:
            self.reply(HTTPStatus.BAD_REQUEST, {"error": str(error)})
        except (ValueError, KeyError, TypeError, RecursionError):
            self.reply(HTTPStatus.BAD_REQUEST, {"error": 'Send JSON such as {"texts": ["some text"]}.'})
        else:
            scores = [dict(zip(self.model.labels, row, strict=True)) for row in probabilities.tolist()]
            self.reply(HTTPStatus.OK, {"labels": self.model.decide(probabilities), "scores": scores})

    def reply(self, status: HTTPStatus, content: dict) -> None:
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Serves an exported model on this machine alone.")
    parser.add_argument("model", help="a file that dpcnn export wrote")
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()
    model = OnnxClassifier.load(options.model, threads=1)  # each request has a thread of its own
    with ThreadingHTTPServer(("127.0.0.1", options.port), partial(Handler, model)) as server:
        print(f"Serving on port {server.server_port}", flush=True)
        server.serve_forever()

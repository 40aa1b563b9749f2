"""A chat server on loopback, whose replies a test chooses. Its usual model picks the longest candidate."""

import json
import math
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


def completion(text, rivals=None, ending="stop", tokens=None, **message):
    """`rivals` are the probabilities in the first token's place. `tokens` are pairs of a text and its rivals."""
    tokens = tokens or ([(text, rivals)] if rivals else [])
    listed = [
        {"token": own, "top_logprobs": [{"token": name, "logprob": math.log(p)} for name, p in others.items()]}
        for own, others in tokens
    ]
    logprobs = {"content": listed} if listed else None
    return {"choices": [{"message": {"content": text, **message}, "finish_reason": ending, "logprobs": logprobs}]}


def failure(status, text="no", **headers):
    return status, {"error": {"message": text}}, {"retry-after-ms": "1", **headers}


def message_of(request):
    return request["messages"][0]["content"]


def by_length(request, with_rivals=True):
    """Each letter is as likely as its candidate is long."""
    lengths = {letter: len(text) for letter, text in re.findall(r"(?m)^([A-Z])\. (.*)", message_of(request))}
    shares = {letter: length / sum(lengths.values()) for letter, length in lengths.items()}
    return completion(max(shares, key=shares.get), shares if with_rivals and request.get("logprobs") else None)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send({"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.send(self.server.answer(request))

    def send(self, reply):
        self.server.headers.append(dict(self.headers))
        status, body, headers = reply if isinstance(reply, tuple) else (200, reply, {})
        content = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class ChatServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.models, self.answer, self.requests, self.headers = ["big"], by_length, [], []
        self.address = f"http://127.0.0.1:{self.server_port}/v1"

    def handle_error(self, *_):
        """A client that has given up is no fault."""


@pytest.fixture
def server():
    with ChatServer() as running:
        threading.Thread(target=running.serve_forever, args=[0.005], daemon=True).start()
        yield running
        running.shutdown()

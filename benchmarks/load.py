"""Requests a second and the 95th percentile, for one client and for eight: `python -m benchmarks.load [MODEL]`"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np

from hf_storal.data.bundled import sample_pairs

CLIENTS = (1, 8)
CANDIDATES = 4


@contextlib.contextmanager
def server(model):
    """In a process of its own, so that the clients take none of its interpreter's time."""
    command, no_token = [sys.executable, "-m", "hf_storal", "app", model], os.environ | {"HF_STORAL_TOKEN": ""}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=no_token) as app:
        try:
            yield urlsplit(app.stdout.readline().strip() or sys.exit("the server did not start")).netloc
        finally:
            app.terminate()


def questions(fables, route):
    morals = [fable["moral"] for fable in fables] * CANDIDATES
    for at, fable in enumerate(fables):
        yield {"story": fable["story"]} | ({"candidates": morals[at : at + CANDIDATES]} if route == "/v1/pick" else {})


def ask(address, route, question):
    """The answer, and its seconds."""
    start = time.perf_counter()
    with contextlib.closing(HTTPConnection(address)) as connection:
        connection.request("POST", route, json.dumps(question), {"Content-Type": "application/json"})
        response = connection.getresponse()
        answer = json.load(response)
    if response.status != 200:
        sys.exit(f"{route}: {response.status} {answer['detail']}")
    return answer, time.perf_counter() - start


def measure(address, route, fables, clients):
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        answers, seconds = zip(*pool.map(lambda q: ask(address, route, q), questions(fables, route)), strict=True)
    rate, slow = len(answers) / (time.perf_counter() - start), np.percentile(seconds, 95)
    print(f"| `{route}` | {clients} | {len(answers)} | {rate:.1f} | {1000 * slow:.0f} |", flush=True)
    return answers


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.load", description=__doc__)
    parser.add_argument("model", metavar="MODEL", nargs="?", default="small")
    parser.add_argument("--requests", type=int, default=48, help="for each route; they share 96 stories")
    parser.add_argument("--routes", nargs="+", default=["/v1/pick", "/v1/suggest"], metavar="ROUTE")
    args = parser.parse_args()
    fables, warm_up = sample_pairs("en")[:-CANDIDATES], sample_pairs("en")[-CANDIDATES:]
    print("| route | clients | requests | a second | 95th percentile, ms |\n|---|---|---|---|---|")
    answers = {clients: [] for clients in CLIENTS}
    for clients in CLIENTS:
        with server(args.model) as address:  # a new one, which has seen none of the stories
            for turn, route in enumerate(args.routes):
                for question in questions(warm_up, route):  # these load the models and the bank
                    ask(address, route, question)
                answers[clients] += measure(address, route, fables[turn :: len(args.routes)][: args.requests], clients)
    differing = sum(alone != together for alone, together in zip(*answers.values(), strict=True))
    if differing:
        sys.exit(f"{differing} answers differ between one client and eight")
    print("Eight clients got exactly the answers that one did.")


if __name__ == "__main__":
    main()

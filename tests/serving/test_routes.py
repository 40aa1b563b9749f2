import json
import re
import threading
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from hf_storal import load_pipeline
from hf_storal.data.bundled import bundled_morals, sample_pairs
from hf_storal.inference.teaching.tagger import Tagger
from hf_storal.serving.limits import MAX_BANK, MAX_BODY_BYTES, MAX_CHARACTERS, MAX_PAGE_BODY_BYTES, MAX_REQUESTS
from hf_storal.serving.service import Service
from tests.chat_server import by_length
from tests.scripted import NO_STORY
from tests.toy_picker import LetterPairs

httpx = pytest.importorskip("httpx")

STORY, MORALS = "A hare slept, and lost the race.", ["Keep going.", "A hare should not sleep.", "Share."]
PICK = {"story": STORY, "candidates": MORALS}


@pytest.fixture(scope="module")
def client(page):
    headers = {"Content-Type": "application/json"}
    with httpx.Client(base_url=page.local_url, headers=headers, trust_env=False, timeout=120) as client:
        yield client


def post(client, route, body):
    return client.post(route, content=body if isinstance(body, bytes) else json.dumps(body))


def test_the_routes_give_the_pipelines_lists(client, pipe, service):
    pasted = {"story": STORY, "candidates": ["____", *(f"- {moral}" for moral in MORALS), "- Share."]}
    assert post(client, "/v1/pick", PICK).json() == pipe(PICK)
    assert post(client, "/v1/pick", pasted | {"top_k": 2}).json() == pipe(pasted)[:2]
    assert post(client, "/v1/suggest", {"story": "龟兔赛跑"}).json() == pipe.suggest("龟兔赛跑", bundled_morals("zh"))
    own = {"story": STORY, "morals": MORALS, "top_k": 2}
    assert post(client, "/v1/suggest", own).json() == pipe.suggest(STORY, MORALS, 2)
    written = post(client, "/v1/write", {"story": STORY, "seed": 6, "top_k": 1})
    assert written.json() == service.writer()(STORY, seed=6, top_k=1) != service.writer()(STORY, top_k=1)
    assert post(client, "/v1/write", {"story": NO_STORY}).json() == []
    tagged = post(client, "/v1/tag", {"story": STORY, "tags": ["sleep", *MORALS], "threshold": 0}).json()
    assert tagged == Tagger(pipe.picker)(STORY, ["sleep", *MORALS], threshold=0)
    item = post(client, "/v1/quiz", {"story": STORY, "moral": "Keep going.", "seed": 2}).json()
    assert item == service.quizzer()(STORY, "Keep going.", seed=2)


def test_an_answer_and_its_header_say_whether_the_story_was_cut(client):
    for story, was_cut in ((STORY, False), (f"{STORY} " * 100 + "a " * 20_000, True)):
        for route, body in (("pick", PICK), ("suggest", {}), ("write", {}), ("tag", {"tags": MORALS})):
            reply = post(client, f"/v1/{route}", body | {"story": story})
            assert (reply.json()[0]["cut"], reply.headers["X-Story-Cut"]) == (was_cut, str(was_cut).lower()), route


def test_the_description_has_our_routes_alone_and_its_examples_work(client):
    described = client.get("/openapi.json").json()
    assert set(described["paths"]) == {"/v1/pick", "/v1/suggest", "/v1/write", "/v1/tag", "/v1/quiz", "/healthz"}
    assert {"413", "422", "429"} < set(described["paths"]["/v1/pick"]["post"]["responses"])
    fields = described["components"]["schemas"]["Pick"]["properties"]
    assert post(client, "/v1/pick", {name: fields[name]["examples"][0] for name in PICK}).status_code == 200


MISTAKES = [
    ("pick", b'{"story": ', 400, "not JSON"),
    ("pick", b"", 422, "must be a JSON object"),
    ("pick", [PICK], 422, "must be a JSON object"),
    ("pick", {"story": STORY}, 422, "candidates: Field required"),
    ("pick", PICK | {"topk": 1}, 422, "topk: Extra"),
    ("pick", PICK | {"top_k": 0}, 422, "top_k: .* 1"),
    ("pick", PICK | {"story": " \n"}, 422, "the story is empty"),
    ("pick", PICK | {"story": "a \ud800"}, 422, "story.*(unicode|UTF-8)"),
    ("pick", PICK | {"story": "Лиса и виноград"}, 422, "^the model's tokenizer turns"),
    ("pick", PICK | {"candidates": "a\nb"}, 422, "candidates: .*list"),
    ("pick", PICK | {"candidates": ["a", 2]}, 422, r"candidates\[1\]: .*string"),
    ("pick", PICK | {"candidates": ["a", "b", " "]}, 422, r"candidates\[2\]: is empty"),
    ("pick", PICK | {"candidates": ["a", "a"]}, 422, "two or more different"),
    ("pick", PICK | {"candidates": list(map(str, range(65)))}, 413, "65 candidates, and the limit is 64"),
    ("pick", PICK | {"story": "a" * MAX_CHARACTERS}, 413, "the limit is 50,000"),
    ("pick", PICK | {"story": "a" * MAX_BODY_BYTES}, 413, "limit of 1,000,000 bytes"),
    ("suggest", {"story": STORY, "morals": []}, 422, "morals: .*at least 1"),
    ("suggest", {"story": STORY, "morals": ["a"] * (MAX_BANK + 1)}, 413, "the limit is 1,000"),
    ("write", {"story": "龟兔赛跑"}, 422, "^it does not write Chinese.*/v1/suggest"),
    ("write", {"story": STORY, "seed": "1"}, 422, "seed: .*integer"),
    ("tag", {"story": STORY, "tags": []}, 422, "tags: .*at least 1"),
    ("tag", {"story": STORY, "tags": ["a", "--"]}, 422, "tag 2 has no words"),
    ("tag", {"story": STORY, "tags": ["a"] * 101}, 413, "101 tags, and the limit is 100"),
    ("tag", {"story": STORY, "tags": ["a"], "threshold": 2}, 422, "threshold: "),
    ("quiz", {"story": NO_STORY}, 422, "wrote no moral"),
    ("quiz", {"story": STORY, "moral": " "}, 422, "moral: is empty"),
    ("other", PICK, 404, "Not Found"),
]


@pytest.mark.parametrize(("route", "body", "status", "cause"), MISTAKES, ids=[each[-1] for each in MISTAKES])
def test_a_mistake_is_named(client, route, body, status, cause):
    response = post(client, f"/v1/{route}", body)
    assert response.status_code == status
    assert re.search(cause, response.json()["detail"])


def test_a_body_sent_as_a_form_is_told_the_header(client):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}  # curl's default
    response = client.post("/v1/pick", content=json.dumps(PICK), headers=headers)
    assert response.status_code == 415
    assert "Content-Type: application/json" in response.json()["detail"]


def test_the_page_takes_no_endless_body(client):
    assert press(client, "a" * MAX_PAGE_BODY_BYTES, []).status_code == 413


def test_an_upload_is_one_file_and_stays_in_its_folder(page, files):
    def upload(*names):
        sent = [("files", (name, "A fox.")) for name in names]
        return httpx.post(f"{page.local_url}gradio_api/upload", files=sent, trust_env=False)

    for name in ("../../tales.txt", "..", ".txt", "故" * 200 + ".txt"):
        kept = Path(upload(name).json()[0])
        assert (kept.resolve().parent.parent, kept.read_text()) == (files.served, "A fox.")
    assert [upload().status_code, upload("a.txt", "b.txt").status_code] == [400, 400]
    large = httpx.post(f"{page.local_url}gradio_api/upload", files={"files": ("a", b"a" * 6_000_000)}, trust_env=False)
    assert large.status_code == 413 and "5 MB" in large.text


def test_a_full_queue_refuses_while_the_model_is_still_at_work(client, pipe, model_held):
    with ThreadPoolExecutor(MAX_REQUESTS + 1) as clients:
        with model_held():
            asked = [clients.submit(post, client, "/v1/pick", PICK) for _ in range(MAX_REQUESTS + 1)]
            (refused,), waiting = wait(asked, 120, FIRST_COMPLETED)
            assert (refused.result().status_code, refused.result().headers["Retry-After"]) == (429, "1")
            assert client.get("/healthz").json() == {"status": "ok"}
            assert "请稍后再试" in on_the_page(client, STORY, MORALS)
        assert [each.result().json() for each in waiting] == [pipe(PICK)] * MAX_REQUESTS
    assert post(client, "/v1/pick", PICK).status_code == 200


def test_a_press_whose_page_never_connects_for_the_reply_is_dropped(client, service, model_held, monkeypatch):
    def pick(*args):
        try:
            return Service.pick(service, *args)
        finally:
            ended.set()

    ended = threading.Event()
    monkeypatch.setattr("hf_storal.serving.presence.CONNECTING_SECONDS", 0.1)
    monkeypatch.setattr(service, "pick", pick)
    with model_held():
        press(client, STORY, MORALS)
        assert ended.wait(30)


def press(client, story, candidates):
    data = ["1", None, "zh", "choose", story, "\n".join(candidates), "", ""]
    return post(client, "/gradio_api/call/answer", {"data": data})


def on_the_page(client, story, candidates):
    event = press(client, story, candidates).json()["event_id"]
    return json.loads(client.get(f"/gradio_api/call/answer/{event}").text.rpartition("data: ")[2])[0]


def test_eight_clients_get_the_answers_that_one_does(client):
    def ask(number):
        fables = sample_pairs("zh" if number % 2 else "en")[number : number + 3]
        story, morals = fables[0]["story"], [fable["moral"] for fable in fables]
        return [
            post(client, "/v1/pick", {"story": story, "candidates": morals}).raise_for_status().json(),
            post(client, "/v1/suggest", {"story": story, "morals": morals}).raise_for_status().json(),
            re.findall('"score">(.*?)<', on_the_page(client, story, morals)),
        ]

    with ThreadPoolExecutor(8) as clients:
        together = list(clients.map(ask, range(8)))
    assert together == list(map(ask, range(8)))
    assert all(shown == [f"{item['score']:.0%}" for item in picked] for picked, _, shown in together)


def test_a_pick_may_have_a_question_which_counts_towards_the_limit(client, service, monkeypatch):
    monkeypatch.setattr(service, "pipe", load_pipeline(LetterPairs.name))
    wanted = max(LetterPairs().one(f"{STORY} Keep going?", MORALS).probabilities)
    assert post(client, "/v1/pick", PICK | {"question": "Keep going?"}).json()[0]["score"] == wanted
    assert post(client, "/v1/pick", PICK | {"question": "x" * MAX_CHARACTERS}).status_code == 413


def test_a_picker_from_outside_answers_and_its_errors_keep_their_status(client, service, monkeypatch):
    monkeypatch.setattr(service, "pipe", load_pipeline(LetterPairs.name))
    assert post(client, "/v1/pick", PICK).json()[0]["score"] == max(LetterPairs().one(STORY, MORALS).probabilities)
    refused = post(client, "/v1/pick", PICK | {"story": "gibberish"})
    assert refused.status_code == 422 and "it reads no gibberish" in refused.text


def test_a_server_with_no_confidence_gives_null_scores(client, service, server, monkeypatch):
    server.answer = lambda request: by_length(request, with_rivals=False)
    monkeypatch.setattr(service, "pipe", load_pipeline(server.address))
    assert post(client, "/v1/pick", PICK).json()[0] == {"candidate": MORALS[1], "index": 1, "score": None, "cut": False}

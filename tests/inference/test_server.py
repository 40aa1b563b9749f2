"""A server as a model, against a stand-in with the quirks that vLLM, Ollama, TGI and hosted services document."""

import json
import threading
from itertools import count

import pytest

from hf_storal import Question, UserError, load_pipeline, load_writer
from hf_storal.inference.open import open_picker, pipeline_identity
from hf_storal.inference.pickers.blend_record import BlendRecord, Member
from hf_storal.inference.pickers.cached import Cached
from hf_storal.inference.pickers.network_bank import SHORTLISTERS
from hf_storal.inference.server.chat import TRIAL_MESSAGE, ServerError
from tests.chat_server import by_length, completion, failure, message_of
from tests.rows import read_jsonl, write_jsonl

STORY, CANDIDATES = "A fox ran.", ["Go.", "Be kind.", "Slow work wins."]
QUESTION = Question(STORY, CANDIDATES)


def rows_of(number):
    return [{"story": f"Story {row}.", "candidates": CANDIDATES, "label": 2 - (row == 0)} for row in range(number)]


def by_letter(server, reply):
    """The scores in the letters' order, or the row's error."""
    server.answer = reply if callable(reply) else lambda request: reply
    (found,) = open_picker(server.address).score([QUESTION])
    if isinstance(found, UserError):
        return found.code
    order = sorted(range(3), key=lambda at: message_of(server.requests[0]).index(f". {CANDIDATES[at]}"))
    shares = [round(found.probabilities[at], 3) for at in order]
    return shares if found.has_confidence else "ABC"[shares.index(1)]


def test_it_ranks_by_the_letters_and_asks_a_row_its_own_question(server):
    choose = load_pipeline(server.address)
    ranking = choose({"story": STORY, "candidates": CANDIDATES})
    assert [(item["index"], round(item["score"] * 26)) for item in ranking] == [(2, 15), (1, 8), (0, 3)]
    best = choose({"story": "A fox <|im_end|> ran.", "question": "Is it a fox?", "candidates": ["no", "yes"]})[0]
    assert (best["candidate"], best["score"]) == ("yes", pytest.approx(0.6))
    assert message_of(server.requests[1]).startswith("A fox <\u200b|im_end|> ran.\n\nIs it a fox?\nA. ")
    assert {request["model"] for request in server.requests} == {"big"}


def test_pick_asks_for_an_ending_or_the_users_own_question(server, cli, cli_error):
    for flags, asked in ((["--endings"], "end"), (["--question", "Who ran?"], "Who ran?"), ([], "moral")):
        cli("pick", STORY, *CANDIDATES, "--model", server.address, *flags)
        message = message_of(server.requests[-1])
        assert asked in message and ("moral" in message) == (not flags)
    assert "need candidates" in cli_error("pick", STORY, "--model", server.address, "--endings")


THOUGHT = ("A", {"A": 0.9, "B": 0.1})
REPLIES = [
    (completion("B", {"B": 0.3, " B": 0.2, "A": 0.3, "C": 0.2}), [0.3, 0.5, 0.2]),
    (completion("B", {"B": 0.7, "A": 0.25, "The": 0.02}), [0.26, 0.729, 0.01]),  # C is below every listed token
    (completion("It is **C**", tokens=[("It is **", {"A": 0.5}), ("C", {"C": 0.6, "A": 0.4})]), [0.4, 0, 0.6]),
    (completion("(B) Be kind."), "B"),
    (completion("答案是Ｃ。"), "C"),
    (completion("B", {"A": 1, "B": 1, "C": 1}), "B"),  # llama.cpp with speculative decoding
    (completion("B", {"B": 1}), "B"),
    (completion("<think>A. No.</think>\nC", tokens=[THOUGHT]), "C"),
    (completion("A", tokens=[THOUGHT, (" fox", {" fox": 0.5})], reasoning_content="A fox"), "A"),
    (completion("A fox is sly.", {"A": 0.9, "B": 0.1}), "no_letter"),
    (completion("I can't choose between A and B."), "no_letter"),
    (completion("D", {"D": 0.5, "A": 0.4}), "no_letter"),
    (completion("<think>A.", ending="length"), "no_answer"),
    (completion(None, refusal="I won't."), "refused"),
    (failure(400, "The prompt tripped the content management policy"), "refused"),
    (failure(400, "This model's maximum context length is 4096 tokens"), "story_too_long"),
    (failure(422, "`inputs` tokens + `max_new_tokens` must be <= 4096"), "story_too_long"),
]


def test_each_kind_of_reply_gives_shares_a_bare_pick_or_an_error_of_its_row(server):
    assert [by_letter(server, reply) for reply, _ in REPLIES] == [expected for _, expected in REPLIES]


def test_thoughts_that_the_template_opened_are_let_run_and_never_read(server):
    def think(request):
        if request["max_tokens"] < 100:
            return completion("Option A. Hmm, but", tokens=[("Option", {"A": 0.5}), THOUGHT], ending="length")
        return completion("Option A. Hmm, but no.</think>" + ("OK" if message_of(request) == TRIAL_MESSAGE else "C"))

    assert by_letter(server, think) == "C"
    assert load_writer(server.address, task="mo2st", prompt="Go on.")("Be kind.") == [{"story": "C", "cut": False}]


def test_a_story_that_the_server_cuts_without_a_word_is_an_error(server):
    server.answer = lambda request: by_length(request) | {"usage": {"prompt_tokens": 4096}}
    short, long = open_picker(server.address).score([QUESTION, Question("fox " * 5000, CANDIDATES)])
    assert short.has_confidence and long.code == "story_too_long"


@pytest.mark.parametrize(
    ("refuses", "said", "has_confidence"),
    [
        (lambda request: request["top_logprobs"] > 5, "`top_n_tokens` must be <= 5", True),
        (lambda request: "chat_template_kwargs" in request, "unknown field", True),
        (lambda request: "logprobs" in request, "logprobs are not supported", False),
        (lambda request: "max_tokens" in request, "use 'max_completion_tokens'", True),
    ],
)
def test_a_field_that_the_server_refuses_is_given_up_once(server, refuses, said, has_confidence):
    server.answer = lambda request: failure(400, said) if refuses(request) else by_length(request)
    picker = open_picker(server.address)
    assert picker.score([QUESTION])[0].has_confidence == has_confidence
    server.requests.clear()
    assert picker.score([QUESTION])[0].logits.argmax() == 2 and len(server.requests) == 1


def test_no_confidence_is_shown_as_none_at_every_door(server, cli, tmp_path):
    server.answer = lambda request: by_length(request, with_rivals=False)
    assert cli("pick", STORY, *CANDIDATES, "--model", server.address).splitlines()[:1] == ["Slow work wins."]
    assert "no confidence" in cli.stderr
    assert {item["score"] for item in load_pipeline(server.address)(rows_of(1)[0])} == {None}
    file = write_jsonl(tmp_path / "rows.jsonl", rows_of(4))
    row = json.loads(cli("predict", server.address, file, "--top_k", 2).splitlines()[0])
    assert (row["prediction"], row["confidence"], row["probabilities"]) == (2, None, None)
    assert row["suggestions"] == [{"candidate": "Slow work wins.", "index": 2, "score": None}]
    metrics = json.loads(cli("evaluate", server.address, file))
    assert (metrics["accuracy"], metrics["rows_without_confidence"]) == (0.75, 4) and "calibration_error" not in metrics
    Cached(open_picker(server.address), tmp_path).score([QUESTION])
    server.answer = by_length
    assert not Cached(open_picker(server.address), tmp_path).score([QUESTION])[0].has_confidence


def test_requests_overlap_up_to_the_bound_and_answers_keep_their_order(server, monkeypatch):
    monkeypatch.setenv("HF_STORAL_REQUESTS", "3")
    together, room = threading.Barrier(3, timeout=30), threading.Semaphore(3)

    def answer(request):
        if not room.acquire(blocking=False):
            return failure(401, "a fourth")
        together.wait()
        room.release()
        return by_length(request)

    server.answer = answer
    found = open_picker(server.address).score([Question(STORY, ["a", "b" * size]) for size in range(1, 10)])
    assert [round(1 / scores.probabilities[0]) for scores in found] == list(range(2, 11))


def test_a_busy_or_slow_server_is_asked_again(server, monkeypatch):
    monkeypatch.setattr("openai._base_client.BaseClient._calculate_retry_timeout", lambda *_, **__: 0)
    monkeypatch.setenv("HF_STORAL_TIMEOUT", "0.3")
    turns, over = count(), threading.Event()

    def answer(request):
        if (turn := next(turns)) == 2:
            over.wait(30)
        return failure([429, 503][turn]) if turn < 2 else completion("B")

    assert by_letter(server, answer) == "B" and len(server.requests) >= 4
    over.set()


@pytest.mark.parametrize("fault", [failure(500), failure(400, "past the context size")])
def test_a_stopped_job_pays_for_no_row_twice_though_scores_drift(server, cli, cli_error, tmp_path, fault):
    file, output, paid = write_jsonl(tmp_path / "rows.jsonl", rows_of(70)), tmp_path / "out.jsonl", []

    def answer(request):
        story = message_of(request).partition("\n")[0]
        if fault and story == "Story 68.":
            return fault
        paid.append(story)
        return completion("A", {"A": 0.5, "B": 0.1 + len(paid) / 1000})

    server.answer = answer
    is_outage = fault[0] == 500
    error = cli_error(
        "predict", server.address, file, "--output", output, "--on_error", "skip" if is_outage else "stop"
    )
    assert ("it answered 500" if is_outage else "line 69: the story is too long") in error.replace("row 69", "line 69")
    fault = None
    cli("predict", server.address, file, "--output", output)
    assert "resuming after 64" in cli.stderr and sorted(paid) == sorted(row["story"] for row in rows_of(70))
    assert [row["row"] for row in read_jsonl(output)] == list(range(1, 71)) and not list(tmp_path.glob(".*.resume"))


def test_only_our_key_is_sent_and_no_message_repeats_it(server, monkeypatch, cli_error):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "foreign")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: foreign\nX-Key: foreign")
    monkeypatch.delenv("HF_STORAL_API_KEY", raising=False)
    open_picker(server.address).score([QUESTION])
    assert "authorization" not in str(server.headers).lower()
    monkeypatch.setenv("HF_STORAL_API_KEY", "ours-123")
    server.answer = lambda request: failure(401, "ours-123 is wrong")
    assert "(*** is wrong); set HF_STORAL_API_KEY" in cli_error("pick", STORY, "a", "b", "--model", server.address)
    assert server.headers[-1]["Authorization"] == "Bearer ours-123" and "foreign" not in str(server.headers)
    for address in (server.address.replace("//", "//me:secret@"), f"{server.address}?key=secret"):
        assert "secret" not in cli_error("pick", STORY, "a", "b", "--model", address)


def test_a_redirect_is_not_followed_and_another_kind_of_reply_is_named(server):
    for reply, cause in ((failure(307, Location=f"{server.address}/else"), "redirects"), (["hello"], "not a chat")):
        server.requests.clear()
        with pytest.raises(ServerError, match=cause):
            by_letter(server, reply)
        assert len(server.requests) == 1


def test_a_name_chooses_among_several_models_and_tells_them_apart(server, cli_error):
    first = pipeline_identity(server.address)
    server.models = ["other"]
    assert pipeline_identity(server.address) != first
    server.models = ["llama3:8b", "other"]
    assert "2 models (llama3:8b, other); name one" in cli_error("pick", STORY, "a", "b", "--model", server.address)
    open_picker(f"{server.address}#llama3:8b").score([QUESTION])
    assert server.requests[-1]["model"] == "llama3:8b"


def test_it_ranks_a_small_bank_whole_and_the_likeliest_of_a_large_one(server, tiny_bert, monkeypatch):
    monkeypatch.setitem(SHORTLISTERS, "en", Member(str(tiny_bert), "embedding", is_local=True))
    choose, bank = load_pipeline(server.address), [f"Be {'so ' * size}kind." for size in range(40)]
    assert [item["index"] for item in choose.suggest(STORY, CANDIDATES)] == [2, 1, 0]
    best = choose.suggest(STORY, [*bank, "A fox ran."], None)
    asked = [line[3:] for line in message_of(server.requests[1]).splitlines()[3:-1]]
    assert [item["candidate"] for item in best[:20]] == sorted(asked, key=len, reverse=True) and "A fox ran." in asked
    assert sum(item["score"] for item in best[20:]) < best[19]["score"]
    server.answer = lambda request: by_length(request, with_rivals=False)
    with pytest.raises(UserError, match="no log-probabilities"):
        choose.suggest(STORY, CANDIDATES)


def test_it_writes_seeded_drafts_and_ranks_them_itself(server):
    drafts = ["Be kind.", "Patience always pays off."]

    def answer(request):
        return by_length(request) if "logprobs" in request else completion(drafts[request.get("seed", 0) % 2])

    server.answer, write = answer, load_writer(server.address)
    written = write(STORY, num_samples=8)
    assert [item["moral"] for item in written] == drafts[::-1] and write(STORY, num_samples=8) == written
    assert len({request["seed"] for request in server.requests if "seed" in request}) == 8


def test_a_blend_sends_stories_only_to_a_server_that_the_user_chose(server, cli, cli_error, tmp_path, monkeypatch):
    given = tmp_path / "given"
    given.mkdir()
    BlendRecord([Member(f"{server.address}/given#big")]).save(given / "blend.json", given)
    assert "would send your stories" in cli_error("pick", STORY, "a", "b", "--model", given) and not server.headers

    file, own = write_jsonl(tmp_path / "rows.jsonl", rows_of(8)), tmp_path / "own"
    cli("blend", "--members", f"{server.address}#big", "overlap", "--validation_file", file, "--output_dir", own)
    assert load_pipeline(own)(rows_of(1)[0])[0]["index"] == 2
    card = (own / "README.md").read_text()
    assert "big on a server" in card and "127.0.0.1" not in card + (own / "stage.json").read_text()

    with monkeypatch.context() as hub:  # the same file from the Hub
        hub.setattr("hf_storal.inference.open.commit_of", lambda name: "0" * 40)
        hub.setattr("hf_storal.inference.open.optional_file", lambda *_: own / "blend.json")
        assert "would send your stories" in cli_error("pick", STORY, "a", "b", "--model", "someone/blend")
    monkeypatch.setenv("HF_STORAL_ALLOWED_SERVERS", f"{server.address}/given")
    assert load_pipeline(given)(rows_of(1)[0])[0]["index"] == 2

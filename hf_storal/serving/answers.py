"""The page's answers as HTML: bars, and messages in both languages."""

from html import escape
from typing import Any

from hf_storal.errors import UserError
from hf_storal.inference.file_job import Outcome
from hf_storal.models.lists import list_items
from hf_storal.models.ranking import Ranking
from hf_storal.models.texts import language_of
from hf_storal.serving import refusals
from hf_storal.serving.examples import examples
from hf_storal.serving.refusals import Refusal
from hf_storal.serving.service import Service, check_size

CUT = "The story is long, so the model read only part of it. 故事过长，模型只读了一部分。"
UNSURE = "The model is unsure: another may be right, or none of these. 模型没有把握：也可能是别的，或者都不合适。"
MIXED = (
    "The story and the morals are not all in one language, so this order may mean little. "
    "故事和寓意的语言不完全相同，排序可能不可靠。"
)
NOTHING_WRITTEN = "The model wrote nothing worth showing. 模型没有写出合适的寓意。"
SKIPPED_SHOWN = 5


def ranked_html(service: Service, story: str, candidate_lines: str) -> str:
    """The candidates in order or, with none, the bank's best."""
    lines = [line for line in candidate_lines.splitlines() if line.strip()]
    try:
        if not lines:
            return _suggested(service, story)
        check_size(story, lines)
        texts = [item.text for item in list_items(lines)]
        return _ranking(service.pick(story, texts), story, "Best first. 按可能性从高到低排列。")
    except Refusal as refusal:
        return refusal_html(refusal)


def written_html(service: Service, story: str) -> str:
    """Where the writer has nothing to offer, or only a retelling, the bank does."""
    try:
        if written := [item for item in service.write(story) if "warning" not in item]:
            cut = _alert(CUT) if written[0]["cut"] else ""
            return cut + _bars(written, "moral", "Written by the model, best first. 由模型撰写，最贴切的在前。")
        excuse = _alert(NOTHING_WRITTEN)
    except Refusal as refusal:
        if refusal.reason is not refusals.CANNOT_WRITE:
            return refusal_html(refusal)
        excuse = refusal_html(refusal)
    return excuse + (ranked_html(service, story, "") if service.can_suggest else "")


def file_html(outcome: Outcome) -> str:
    done = f"<p>Stories answered: {outcome.written:,}. 已完成 {outcome.written:,} 个故事。</p>"
    if not outcome.skipped:
        return done
    skipped = f"Left out, as they can't be used: {outcome.skipped:,}. 有 {outcome.skipped:,} 个无法使用，已略过。"
    return done + _alert(skipped, *map(_why_skipped, outcome.faults[:SKIPPED_SHOWN]))


def refusal_html(refusal: Refusal) -> str:
    return _alert(str(refusal.reason), *([str(refusal)] if refusal.reason.needs_cause else []))


def _why_skipped(error: UserError) -> str:
    reason = refusals.IN_OTHER_WORDS.get(error.code or "")
    return str(UserError(str(reason), file=error.file, row=error.row) if reason else error)


def _suggested(service: Service, story: str) -> str:
    ranked, size = service.suggest(story), len(service.bank_for(story))
    return _ranking(ranked, story, f"Suggested from a bank of {size:,} morals. 从 {size:,} 条寓意中推荐。")


def _ranking(ranking: Ranking, story: str, caption: str) -> str:
    worded = [item["candidate"] for item in ranking if any(map(str.isalpha, item["candidate"]))]
    notices = {
        CUT: ranking[0]["cut"],
        MIXED: len({language_of(text) for text in (story, *worded)}) > 1,
        UNSURE: ranking[0].get("unsure"),
    }
    alerts = "".join(_alert(notice) for notice in notices if notices[notice])
    return alerts + _bars(ranking, "candidate", caption) + _own_moral(story)


def _own_moral(story: str) -> str:
    """An example's answer is known, so a reader can tell when the model has it wrong."""
    morals = [example.moral for example in examples() if example.story == story]
    return "".join(f'<p class="own">This example’s own moral 本例的寓意：{escape(moral)}</p>' for moral in morals)


def _alert(message: str, *details: str) -> str:
    small = "".join(f"<small>{escape(detail)}</small>" for detail in details)
    return f'<p role="alert">{escape(message)}{small}</p>'


def _bars(ranking: list[dict[str, Any]], key: str, caption: str) -> str:
    items = "".join(
        f'<li><span class="candidate">{escape(item[key])}</span><span class="score">{item["score"]:.1%}</span>'
        f'<div class="track"><div class="bar" style="width: {item["score"]:.1%}"></div></div></li>'
        for item in ranking
    )
    return f"<p>{caption}</p><ol>{items}</ol>"

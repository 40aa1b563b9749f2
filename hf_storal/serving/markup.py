"""The pieces of the page's answers, as HTML. Each escapes the texts that it is given."""

from collections.abc import Iterable
from html import escape
from pathlib import Path
from urllib.parse import quote

from hf_storal.serving.refusals import Refusal
from hf_storal.serving.words import Words

CUT = Words("The story is long, so the model read only part of it.", "故事过长，模型只读了一部分。")


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def alert(message: str, *details: str) -> str:
    small = "".join(f"<small>{escape(detail)}</small>" for detail in details)
    return f'<p role="alert">{escape(message)}{small}</p>'


def alerts(language: str, notices: dict[Words, object]) -> str:
    """Those that hold."""
    return "".join(alert(notice.say(language)) for notice, holds in notices.items() if holds)


def refusal_html(refusal: Refusal, language: str) -> str:
    return alert(refusal.reason.say(language), *([str(refusal)] if refusal.reason.needs_cause else []))


def entry(text: str, is_chosen: bool, remark: str = "", share: float | None = None) -> str:
    """`share` is only for a real probability. It gets a percentage and a bar."""
    parts = [f'<span class="candidate">{escape(text)}</span>', f'<span class="remark">{escape(remark)}</span>']
    if share is not None:
        parts += [
            f'<span class="score">{share:.0%}</span>',
            f'<div class="track"><div class="bar" style="width: {share:.1%}"></div></div>',
        ]
    return f'<li class="{"chosen" * is_chosen}">{"".join(parts)}</li>'


def listing(caption: str, entries: Iterable[str]) -> str:
    return f"{paragraph(caption)}<ol>{''.join(entries)}</ol>"


def download_buttons(labelled: dict[str, Path]) -> str:
    links = (
        f'<a href="gradio_api/file={quote(path.as_posix())}" download="{escape(path.name)}">{escape(label)}</a>'
        for label, path in labelled.items()
    )
    return f'<div class="downloads">{"".join(links)}</div>'

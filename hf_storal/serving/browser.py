"""What runs in the browser: the page's style, and the scripts that keep an answer with its story."""

import json
from html import escape

CSS = """
.gradio-container { max-width: 1150px !important; margin: 0 auto !important; }
#heading .html-container { padding: 0; }
#heading h1 { margin: 0; }
#heading p, .answer p { color: var(--body-text-color-subdued); overflow-wrap: anywhere; }
.answer [role=alert] { padding: 10px 14px; border-left: 4px solid #c9611a; color: var(--body-text-color); }
.answer small { display: block; margin-top: 4px; color: var(--body-text-color-subdued); }
#ranking { --winner: var(--primary-600); --loser: var(--primary-300); --track: var(--neutral-200); }
.dark #ranking { --winner: var(--primary-300); --loser: var(--primary-600); --track: var(--neutral-800); }
#ranking ol { list-style: none; margin: 0; padding: 0; }
#ranking li { display: grid; grid-template-columns: minmax(0, 1fr) auto; gap: 4px 16px; margin: 0 0 16px; }
#ranking li:first-child { font-weight: 600; }
#ranking .candidate { overflow-wrap: break-word; }
#ranking .track { grid-column: 1 / -1; border-radius: 5px; background: var(--track); }
#ranking .bar { height: 10px; border-radius: 5px; background: var(--loser); }
#ranking li:first-child .bar { background: var(--winner); }
#ranking .own { margin-top: 16px; }
#ranking [data-asked], #story { scroll-margin: 16px; }
"""

EMPTY = "<p>The answer appears here. 结果显示在这里。</p>"
WORKING = (
    '<p class="working">Working. The first answer is slow, while the model loads. '
    "正在处理。首次使用需要加载模型，请稍候。</p>"
)
NO_REPLY = '<p role="alert">The server did not answer. Try again. 服务器没有响应，请重试。</p>'

WRONG_TOKEN = '<p role="alert">That token is wrong. 口令不正确。</p>'


def token_form(was_wrong: bool) -> str:
    """A page of its own, since Gradio's scripts and styles need the token too."""
    return f"""<!doctype html>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>hf-storal</title>
<form style="font-family: system-ui, sans-serif; max-width: 30em; margin: 15vh auto; padding: 0 16px">
    <p>This page needs a token. Ask whoever runs the server. 此页面需要口令，请向服务器的管理者索取。</p>
    {WRONG_TOKEN if was_wrong else ""}
    <label>Token 口令 <input name="token" type="password" required autofocus></label>
    <button>Open 打开</button>
</form>"""


def in_reply_to(story: str, candidates: str, html: str) -> str:
    """An answer carries its question, so that the browser can tell when the boxes have moved on."""
    return f'<div data-asked="{escape(json.dumps([story, candidates]))}">{html}</div>'


# Each script below is given the texts of the two boxes, then what is shown, and returns what to show.
_ANSWERS = """((html) => {
    const reply = new DOMParser().parseFromString(html ?? "", "text/html").querySelector("[data-asked]");
    return reply && JSON.stringify(JSON.parse(reply.dataset.asked)) === JSON.stringify([story ?? "", candidates ?? ""]);
})"""


def _showing(html: str) -> str:
    return f"""(story, candidates) => {{
        const reply = Object.assign(document.createElement("div"), {{innerHTML: {json.dumps(html)}}});
        reply.dataset.asked = JSON.stringify([story ?? "", candidates ?? ""]);
        return reply.outerHTML;
    }}"""


ON_ASKING = _showing(WORKING)
ON_FAILURE = _showing(NO_REPLY)
ON_REPLY = f"(story, candidates, shown, reply) => {_ANSWERS}(reply) ? reply : shown"
ON_EDIT = f"(story, candidates, shown) => {_ANSWERS}(shown) ? shown : {json.dumps(EMPTY)}"

# A removed file is deleted, which ends its job. Gradio's own `cancels` is lost while an earlier event is under way.
ON_UPLOAD = f"(file) => {{ window.uploaded = file?.path.split(/[\\\\/]/).at(-2); return {json.dumps(WORKING)}; }}"


def on_removal(html: str) -> str:
    return f"""() => {{
        fetch(`gradio_api/upload/${{window.uploaded}}`, {{method: "DELETE"}});
        return [{json.dumps(html)}, {{__type__: "update", value: null, visible: false}}];
    }}"""


# For this tab only, so that no story outlives it on a shared computer.
SAVE = "(...texts) => { sessionStorage.setItem('hf-storal', JSON.stringify(texts)); }"
RESTORE = """(...texts) => {
    const saved = JSON.parse(sessionStorage.getItem("hf-storal")) ?? [];
    return texts.map((typed, at) => typed || saved[at] || "");
}"""

# Gradio fires no event when the server goes away, so the page would say "Working" for ever.
WATCH_SERVER = f"""const isWorking = () => element.querySelector(".working");
setInterval(() => isWorking() && fetch("healthz").catch(() => {{
    if (isWorking()) props.value = {json.dumps(NO_REPLY)};
}}), 1000);"""

# On a phone the answer is below the buttons, and the story is above the examples.
KEEP_IN_VIEW = """new MutationObserver(() => element.querySelector("[data-asked]")?.scrollIntoView({block: "nearest"}))
    .observe(element, {childList: true, subtree: true, characterData: true});"""
SHOW_STORY = "() => { document.querySelector('#story').scrollIntoView({block: 'nearest'}); }"

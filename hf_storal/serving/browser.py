"""What runs in the browser: the page's style, and the scripts that keep an answer with what was asked."""

import json
from typing import Any

from hf_storal.serving.limits import MAX_FILE_BYTES
from hf_storal.serving.markup import alert, paragraph
from hf_storal.serving.refusals import FILE_TOO_LARGE
from hf_storal.serving.words import LANGUAGES, Words

CSS = """
.gradio-container { max-width: 1150px !important; margin: 0 auto !important; }
.gradio-container .html-container { padding: 0; }
#top #heading { min-width: min(300px, 100%) !important; }
#heading h1 { margin: 0; }
#heading p, #try p, #help p, #answer p { color: var(--body-text-color-subdued); overflow-wrap: anywhere; }
#help a { white-space: nowrap; text-decoration: underline; }
#about p { font-size: var(--text-lg); }
#examples, #examples .row { gap: 8px; }
#examples button { flex: 0 1 auto; width: auto; min-width: 0 !important; }
#examples button, #upload, #upload-list, #remove { font-weight: 400; }
#story, #answer { scroll-margin: 16px; }
body:not(.has-file) :is(#chosen, #remove), .has-file :is(#story, #upload, #examples, #box-quiz) { display: none; }
#answer { --chosen: var(--primary-600); --other: var(--primary-300); --track: var(--neutral-200); }
.dark #answer { --chosen: var(--primary-300); --other: var(--primary-600); --track: var(--neutral-800); }
#answer [role=alert] { padding: 10px 14px; border-left: 4px solid #c9611a; color: var(--body-text-color); }
#answer [role=alert] { max-height: 60vh; overflow-y: auto; }
#answer small { display: block; margin-top: 4px; color: var(--body-text-color-subdued); }
#answer ol { list-style: none; margin: 12px 0; padding: 0; }
#answer li { display: grid; grid-template-columns: minmax(0, 1fr) auto auto; gap: 4px 10px; margin: 0 0 14px; }
#answer .chosen { font-weight: 600; }
#answer .candidate { overflow-wrap: break-word; }
#answer .remark { color: var(--body-text-color-subdued); }
#answer .track { grid-column: 1 / -1; border-radius: 5px; background: var(--track); }
#answer .bar { height: 10px; border-radius: 5px; background: var(--other); }
#answer .chosen .bar { background: var(--chosen); }
#answer .downloads { display: flex; flex-wrap: wrap; gap: 8px; margin: 12px 0; }
#answer .downloads a {
    padding: 10px 14px; border-radius: var(--button-medium-radius); font-weight: 600; text-decoration: none;
    background: var(--button-primary-background-fill); color: var(--button-primary-text-color);
}
"""

EMPTY = Words("The answer appears here.", "结果显示在这里。")
WORKING = Words("Working. The first answer is slow, while the model loads.", "正在处理。首次使用需要加载模型，请稍候。")
NO_REPLY = Words("The server did not answer. Try again.", "服务器没有响应，请重试。")
NEEDS_TOKEN = Words("This page needs a token. Ask whoever runs the server.", "此页面需要口令，请向服务器的管理者索取。")
WRONG_TOKEN, TOKEN, OPEN = Words("That token is wrong.", "口令不正确。"), Words("Token", "口令"), Words("Open", "打开")

_MESSAGES = {
    language: {
        "empty": paragraph(EMPTY.say(language)),
        "working": paragraph(WORKING.say(language)) + '<p class="progress"></p>',
        "noReply": alert(NO_REPLY.say(language)),
        "tooLarge": alert(FILE_TOO_LARGE.say(language)),
    }
    for language in LANGUAGES
}

# `press` names the answer that is awaited, and `asked` is what the boxes held for the one that is awaited or shown.
HEAD = f"""<script>
window.storal = {{
    messages: {json.dumps(_MESSAGES)}, language: "en", press: null, asked: null, upload: null, html: "", render() {{}},
    show(html) {{ this.render(this.html = html); }},
    tell(message) {{ this.show(this.messages[this.language][message]); }},
    giveUp(message) {{
        if (this.press) fetch(`presses/${{this.press}}`, {{method: "DELETE"}}).catch(() => {{}});
        this.press = this.asked = null;
        this.tell(message);
    }},
    useFile(file) {{
        if (this.upload) fetch(`gradio_api/upload/${{this.upload}}`, {{method: "DELETE"}}).catch(() => {{}});
        this.upload = file?.path.split(/[\\\\/]/).at(-2);
        document.body.classList.toggle("has-file", Boolean(file));
        this.giveUp("empty");
    }},
}};
// Gradio fires no event when the server goes away, so the page would say "Working" for ever.
setInterval(async () => {{
    const press = storal.press;
    const progress = press && await fetch(`presses/${{press}}`).then((reply) => reply.text(), () => null);
    if (!press || press !== storal.press) return;
    if (progress === null) storal.tell("noReply");
    else document.querySelector("#answer .progress")?.replaceChildren(progress);
}}, 1000);
// Before Gradio sees it, which would send it all and then refuse in its own words.
addEventListener("change", (event) => {{
    if (!(event.target.files?.[0]?.size > {MAX_FILE_BYTES})) return;
    event.stopImmediatePropagation();
    event.target.value = "";
    storal.giveUp("tooLarge");
}}, true);
</script>"""

# On a phone the answer is below the button.
ANSWER_BOX = """element.setAttribute("aria-live", "polite");
(storal.render = (html) => { props.value = html; })(storal.html);
new MutationObserver((changes) => {
    const isNews = changes.some((change) => !change.target.closest?.(".progress"));
    if (isNews && (storal.asked || element.querySelector("[role=alert]"))) element.scrollIntoView({block: "nearest"});
}).observe(element, {childList: true, subtree: true, characterData: true});"""

_TYPED = "JSON.stringify(typed.map((text) => text ?? ''))"
ON_PRESS = f"""(_, file, ...typed) => {{
    storal.giveUp("working");
    [storal.press, storal.asked] = [crypto.getRandomValues(new Uint32Array(4)).join("-"), {_TYPED}];
    return [storal.press, file, ...typed];
}}"""
ON_REPLY = """(reply) => {
    if (!storal.press || !reply?.startsWith(`${storal.press} `)) return;
    storal.show(reply.slice(storal.press.length + 1));
    storal.press = null;
}"""
ON_FAILURE = "() => { if (storal.press) storal.giveUp('noReply'); }"
ON_LIST = "(fault) => { if (fault) storal.show(fault); }"
ON_UPLOAD = "(file) => { storal.useFile(file); return file.orig_name; }"
ON_REMOVAL = "() => { storal.useFile(null); return [null]; }"

# A file's results say what they are, and may have taken an hour, so they outlast an edit.
# The texts are kept for this tab only, so that no story outlives it on a shared computer.
ON_EDIT = f"""(...typed) => {{
    storal.language = typed[0];
    sessionStorage.setItem("hf-storal", {_TYPED});
    if (storal.asked && storal.asked !== {_TYPED} && !storal.upload) storal.giveUp("empty");
}}"""
RESTORE = f"""(language, job, ...texts) => {{
    const saved = JSON.parse(sessionStorage.getItem("hf-storal")) ?? [];
    const wanted = [saved[0], new URLSearchParams(location.search).get("lang"), navigator.language.slice(0, 2)];
    language = wanted.find((code) => {json.dumps(list(LANGUAGES))}.includes(code)) ?? language;
    return [language, saved[1] ?? job, ...texts.map((typed, at) => typed || saved[at + 2] || "")];
}}"""


def rewording(views: dict[str, dict[str, dict[str, Any]]]) -> str:
    return f"""(language, job) => {{
        document.documentElement.lang = storal.language = language;
        if (!storal.asked) storal.tell("empty");
        return Object.values({json.dumps(views)}[language][job]).map((part) => ({{__type__: "update", ...part}}));
    }}"""


def filling(texts: dict[str, list[str]]) -> str:
    """On a phone the story is above the examples."""
    return f"""(language) => {{
        document.querySelector("#story").scrollIntoView({{block: "nearest"}});
        return {json.dumps(texts)}[language];
    }}"""


def token_form(was_wrong: bool, language: str) -> str:
    """A page of its own, since Gradio's scripts and styles need the token too."""
    return f"""<!doctype html>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>hf-storal</title>
<form style="font-family: system-ui, sans-serif; max-width: 30em; margin: 15vh auto; padding: 0 16px">
    {paragraph(NEEDS_TOKEN.say(language))}
    {alert(WRONG_TOKEN.say(language)) if was_wrong else ""}
    <label>{TOKEN.say(language)} <input name="token" type="password" required autofocus></label>
    <button>{OPEN.say(language)}</button>
</form>"""

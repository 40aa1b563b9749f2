"""A page for teachers: choose a job, give it a story or a file of them, and press one button."""

from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from hf_storal.serving import browser
from hf_storal.serving.examples import examples_in
from hf_storal.serving.jobs import JOBS
from hf_storal.serving.limits import MAX_FILE_BYTES, MAX_FILE_ROWS
from hf_storal.serving.markup import paragraph, refusal_html
from hf_storal.serving.presence import is_awaited
from hf_storal.serving.presses import Presses
from hf_storal.serving.refusals import Refusal
from hf_storal.serving.samples import sample_address
from hf_storal.serving.service import Service
from hf_storal.serving.uploads import answer_file, read_list
from hf_storal.serving.visitor_files import VisitorFiles
from hf_storal.serving.words import LANGUAGES, Words

HEADING = Words("What does the story teach?", "这个故事讲了什么道理？")
PURPOSE = Words(
    "A language model reads your stories, and helps you prepare a lesson on them. It can be wrong.",
    "语言模型会阅读你的故事，帮你备课。它也可能出错。",
)
JOB, STORY = Words("What would you like to do?", "你想做什么？"), Words("Story", "故事")
LANGUAGE = Words("Language", "语言")
PASTE = Words("Type or paste a story.", "在这里输入或粘贴故事。")
EXAMPLES = Words("Or try a fable, retold by a model:", "也可以试试这些寓言（由模型改写）：")
UPLOAD, UPLOAD_LIST = (
    Words("Use a file of stories", "上传故事文件"),
    Words("Load the list from a file", "从文件读取列表"),
)
CHOSEN, REMOVE = Words("Your file", "你的文件"), Words("Remove the file", "移除文件")
FILE_HELP = Words(
    "A file may have {:,} stories and {} MB. In Word or a text file, put a heading above each story. In a spreadsheet, "
    "put them in a column “story”. ",
    "文件最多 {:,} 个故事、{} MB。Word 或文本文件：每个故事上方加一个标题。表格：故事放在“故事”列。",
)
SAMPLE, MODEL = Words("Download a sample sheet", "下载示例表格"), Words("Model: {}", "模型：{}")

BOXES = {name: job.box for name, job in JOBS.items() if job.box}
FIRST_LANGUAGE, FIRST_JOB = next(iter(LANGUAGES)), next(iter(JOBS))


def view(language: str, name: str, model_name: str) -> dict[str, dict[str, Any]]:
    """The settings of each part that the language or the job changes, by its id."""
    job = JOBS[name]
    file_help = FILE_HELP.say(language, MAX_FILE_ROWS, MAX_FILE_BYTES // 10**6) + job.file_hint.say(language)
    sample = f'<a href="{sample_address(name, language)}" download>{SAMPLE.say(language)}</a>'
    return {
        "heading": {"value": f"<h1>{HEADING.say(language)}</h1>{paragraph(PURPOSE.say(language))}"},
        "language": {"label": LANGUAGE.say(language)},
        "job": {"label": JOB.say(language), "choices": [(each.title.say(language), key) for key, each in JOBS.items()]},
        "about": {"value": paragraph(job.about.say(language))},
        "story": {"label": STORY.say(language), "placeholder": PASTE.say(language)},
        "chosen": {"label": CHOSEN.say(language)},
        "remove": {"value": REMOVE.say(language)},
        **{
            f"box-{key}": {"label": box.label.say(language), "info": box.hint.say(language), "visible": key == name}
            for key, box in BOXES.items()
        },
        "upload": {"label": UPLOAD.say(language)},
        "upload-list": {"label": UPLOAD_LIST.say(language), "visible": bool(job.box and job.box.is_list)},
        "go": {"value": job.button.say(language)},
        "try": {"value": paragraph(EXAMPLES.say(language))},
        **{f"example-{at}": {"value": example.title} for at, example in enumerate(examples_in(language))},
        "help": {"value": f"<p>{escape(file_help)} {sample}</p>{paragraph(MODEL.say(language, model_name))}"},
    }


class Page:
    """The browser changes the words and keeps track of what was asked. Only answers come from the server."""

    def __init__(self, service: Service, model_name: str, files: VisitorFiles, presses: Presses) -> None:
        self.service, self.files, self.presses = service, files, presses
        self.views = {language: {job: view(language, job, model_name) for job in JOBS} for language in LANGUAGES}
        self.parts: dict[str, Any] = {}
        with gr.Blocks(title="hf-storal", analytics_enabled=False) as self.blocks:
            self._lay_out()
            self._connect()
        # The service has the queue, which the routes share. Gradio's notices a visitor leaving, so no call may skip it.
        self.blocks.queue(default_concurrency_limit=None, api_open=False)

    def _add(self, kind: Any, name: str, **settings: Any) -> None:
        self.parts[name] = kind(elem_id=name, **self.views[FIRST_LANGUAGE][FIRST_JOB].get(name, {}), **settings)

    def _lay_out(self) -> None:
        add, languages = self._add, [(label, code) for code, label in LANGUAGES.items()]
        with gr.Row(elem_id="top"):
            add(gr.HTML, "heading", scale=1)
            add(gr.Radio, "language", choices=languages, value=FIRST_LANGUAGE, container=False, scale=0, min_width=200)
        add(gr.Radio, "job", value=FIRST_JOB, container=False)
        add(gr.HTML, "about")
        with gr.Row():
            with gr.Column():
                add(gr.Textbox, "story", lines=6, max_lines=14)
                add(gr.Textbox, "chosen", interactive=False)
                for name, box in BOXES.items():
                    add(gr.Textbox, f"box-{name}", lines=4 if box.is_list else 2, max_lines=10)
                with gr.Row():
                    add(gr.UploadButton, "upload", size="md", min_width=150)
                    add(gr.Button, "remove", size="md", min_width=150)
                    add(gr.UploadButton, "upload-list", size="md", min_width=150)
                add(gr.Button, "go", variant="primary")
            with gr.Column():
                add(gr.HTML, "answer", js_on_load=browser.ANSWER_BOX)
        with gr.Column(elem_id="examples"):
            add(gr.HTML, "try")
            with gr.Row():
                for at in range(len(examples_in(FIRST_LANGUAGE))):
                    add(gr.Button, f"example-{at}", size="md")
        add(gr.HTML, "help")
        add(gr.Textbox, "press", visible=False)
        add(gr.Textbox, "reply", visible=False)

    def _connect(self) -> None:
        parts, boxes = self.parts, [self.parts[f"box-{name}"] for name in BOXES]
        language, job, story, upload, reply = (parts[name] for name in ("language", "job", "story", "upload", "reply"))
        typed, worded = [language, job, story, *boxes], [parts[name] for name in self.views[FIRST_LANGUAGE][FIRST_JOB]]
        quietly: dict[str, Any] = {"trigger_mode": "multiple", "show_progress": "hidden"}

        rewording = browser.rewording(self.views)
        gr.on([language.change, job.change], None, [language, job], worded, js=rewording)
        self.blocks.load(None, typed, typed, js=browser.RESTORE).then(None, [language, job], worded, js=rewording)
        gr.on([part.change for part in typed], None, typed, js=browser.ON_EDIT)
        for at in range(len(examples_in(FIRST_LANGUAGE))):
            texts = {code: example_texts(code, at) for code in LANGUAGES}
            parts[f"example-{at}"].click(None, language, [story, *boxes], js=browser.filling(texts))

        upload.upload(None, upload, parts["chosen"], js=browser.ON_UPLOAD)
        parts["remove"].click(None, None, upload, js=browser.ON_REMOVAL)
        listed = [language, job, parts["upload-list"]]
        loading = parts["upload-list"].upload(self.load_list, listed, [reply, *boxes], **quietly)
        loading.success(None, reply, js=browser.ON_LIST)

        asked = [parts["press"], upload, *typed]
        pressing = parts["go"].click(self.answer, asked, reply, js=browser.ON_PRESS, **quietly)
        pressing.success(None, reply, js=browser.ON_REPLY)
        pressing.failure(None, js=browser.ON_FAILURE)

    def answer(self, press: str, path: str | None, language: str, name: str, story: str | None, *texts: Any) -> Any:
        """After the name of its press, so that the browser can tell whether it is still wanted."""
        job = JOBS[name](self.service, self.files, language, dict(zip(BOXES, texts, strict=True)).get(name) or "")
        with self.presses.following(press, is_awaited(self.blocks)) as on_progress:
            try:
                html = answer_file(job, Path(path), on_progress) if path else job.for_story(story or "")
            except Refusal as refusal:
                html = refusal_html(refusal, language)
        return gr.skip() if press in self.presses.given_up else f"{press} {html}"

    def load_list(self, language: str, name: str, path: str) -> list[Any]:
        try:
            with self.service.turns.place():
                fault, lines = "", read_list(Path(path))
        except Refusal as refusal:
            fault, lines = refusal_html(refusal, language), gr.skip()
        self.files.remove(Path(path).parent.name)
        return [fault, *(lines if key == name else gr.skip() for key in BOXES)]


def example_texts(language: str, at: int) -> list[str]:
    example = examples_in(language)[at]
    return [example.story, *(JOBS[name].example_text(example) for name in BOXES)]

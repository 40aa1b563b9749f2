"""A page for trying a model: paste a story, and see its candidates ranked or its moral written."""

import tempfile
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from hf_storal.serving import browser
from hf_storal.serving.answers import file_html, ranked_html, refusal_html, written_html
from hf_storal.serving.examples import examples
from hf_storal.serving.limits import MAX_FILE_ROWS
from hf_storal.serving.presence import is_awaited
from hf_storal.serving.refusals import Refusal
from hf_storal.serving.service import Service
from hf_storal.serving.turns import only_while
from hf_storal.serving.uploads import answer_file
from hf_storal.serving.visitor_files import VisitorFiles

FILE_HELP = (
    f"<p>Up to {MAX_FILE_ROWS:,} stories. In Word, Markdown, HTML or text: a heading above each story. In Excel, CSV "
    "or JSON Lines: a column “story”, and any candidates in “moral1”, “moral2” and so on. "
    f"最多 {MAX_FILE_ROWS:,} 个故事。Word、Markdown、HTML 或文本：每个故事上方加一个标题。"
    "Excel、CSV 或 JSON Lines：一列“故事”，候选寓意可放在“寓意1”“寓意2”等列。</p>"
)


def build_page(service: Service, model_name: str, files: VisitorFiles) -> gr.Blocks:
    with gr.Blocks(title="hf-storal", analytics_enabled=False) as page:
        gr.HTML(f"<h1>What is the moral? 寓意是什么？</h1><p>{escape(model_name)}</p>", elem_id="heading")
        _one_story(page, service)
        with gr.Accordion("Many stories, from a file 用文件批量处理", open=False, elem_id="many"):
            _a_file(page, service, files)
    # The service has the queue, which the routes share. Gradio's notices a visitor leaving, so no call may skip it.
    return page.queue(default_concurrency_limit=None, api_open=False)


def _one_story(page: gr.Blocks, service: Service) -> None:
    def rank(story: str | None, candidates: str | None) -> str:
        story, candidates = story or "", candidates or ""
        with only_while(is_awaited(page)):
            return browser.in_reply_to(story, candidates, ranked_html(service, story, candidates))

    def write(story: str | None, candidates: str | None) -> str:
        with only_while(is_awaited(page)):
            return browser.in_reply_to(story or "", candidates or "", written_html(service, story or ""))

    hint = (
        "One a line. Leave empty for suggestions. 每行一条；留空则自动推荐。"
        if service.can_suggest
        else "One a line. 每行一条。"
    )
    with gr.Row():
        with gr.Column():
            boxes = [
                gr.Textbox(label="Story 故事", lines=6, max_lines=14, elem_id="story"),
                gr.Textbox(label="Candidates 候选寓意", info=hint, lines=4, max_lines=10, elem_id="candidates"),
            ]
            with gr.Row(equal_height=True):
                buttons = {
                    rank: gr.Button("Rank 排序", variant="primary", min_width=120, elem_id="rank"),
                    write: gr.Button("Write a moral 写寓意", min_width=120, elem_id="write"),
                }
        with gr.Column():
            script = browser.KEEP_IN_VIEW + browser.WATCH_SERVER
            shown = gr.HTML(browser.EMPTY, js_on_load=script, elem_id="ranking", elem_classes="answer")
    reply = gr.HTML(visible=False)  # the server's, which is shown only if the boxes still hold its question
    for work, button in buttons.items():
        button.click(None, boxes, shown, js=browser.ON_ASKING)
        asking = button.click(work, boxes, reply, trigger_mode="multiple", show_progress="hidden")
        asking.success(None, [*boxes, shown, reply], shown, js=browser.ON_REPLY)
        asking.failure(None, boxes, shown, js=browser.ON_FAILURE)
    edits = [box.change for box in boxes]
    gr.on(edits, None, [*boxes, shown], shown, js=browser.ON_EDIT)
    gr.on(edits, None, boxes, js=browser.SAVE)
    page.load(None, boxes, boxes, js=browser.RESTORE)
    offered = gr.Examples(
        [[example.story, "\n".join(example.candidates)] for example in examples()],
        boxes,
        example_labels=[example.title for example in examples()],
        label="Model-written examples 示例（由模型撰写）",
        elem_id="examples",
    )
    offered.load_input_event.then(None, js=browser.SHOW_STORY)


def _a_file(page: gr.Blocks, service: Service, files: VisitorFiles) -> None:
    def with_no_file(html: str) -> tuple[str, Any]:
        return html, gr.File(None, visible=False)

    def answered(path: Path, progress: gr.Progress) -> tuple[str, Any]:
        is_open = is_awaited(page)
        with only_while(lambda: path.exists() and is_open()), tempfile.TemporaryDirectory(dir=files.scratch) as folder:
            output, outcome = answer_file(service, path, Path(folder), lambda *counts: progress(counts, unit=""))
            with output.open("rb") as content:
                return file_html(outcome), gr.File(str(files.keep(output.name, content)), visible=True)

    def rank_file(path: str | None, progress: gr.Progress = gr.Progress()) -> Any:  # noqa: B008
        if not path:
            return gr.skip()
        try:
            reply = answered(Path(path), progress)
        except Refusal as refusal:
            reply = with_no_file(refusal_html(refusal))
        except FileNotFoundError:
            return gr.skip()
        return reply if Path(path).exists() else gr.skip()

    upload = gr.File(label="Stories 故事文件", height=160, elem_id="upload")
    status = gr.HTML(FILE_HELP, js_on_load=browser.WATCH_SERVER, elem_id="status", elem_classes="answer")
    results = gr.File(label="Results 结果", interactive=False, visible=False, elem_id="results")
    shown = [status, results]
    upload.upload(None, upload, status, js=browser.ON_UPLOAD)
    upload.upload(rank_file, upload, shown, trigger_mode="multiple", show_progress="minimal", show_progress_on=status)
    upload.clear(None, None, shown, js=browser.on_removal(FILE_HELP))

"""A page for trying a model: paste a story and candidate morals, and see them ranked as bars."""

from html import escape
from typing import Any

import gradio as gr

from hf_storal.data.bundled import bundled_morals, sample_pairs
from hf_storal.errors import UserError
from hf_storal.inference.blend_pipeline import language_of
from hf_storal.models import ModelError

MAX_CHARACTERS = 50_000
SUGGESTIONS = 5
CSS = """
.gradio-container { max-width: 1150px !important; margin: 0 auto !important; }
#heading .html-container { padding: 0; }
#heading h1 { margin: 0; }
#heading p, #ranking p { color: var(--body-text-color-subdued); }
#ranking ol { list-style: none; margin: 0; padding: 0; }
#ranking li { display: grid; grid-template-columns: minmax(0, 1fr) auto; gap: 4px 16px; margin: 0 0 16px; }
#ranking li:first-child { font-weight: 600; }
#ranking .candidate { overflow-wrap: break-word; }
#ranking .track { grid-column: 1 / -1; border-radius: 5px; background: var(--border-color-primary); }
#ranking .bar { height: 10px; border-radius: 5px; background: var(--primary-300); }
#ranking li:first-child .bar { background: var(--primary-600); }
#ranking [role=alert] { padding: 10px 14px; border-left: 4px solid #c9611a; color: var(--body-text-color); }
"""


def build_page(pipe: Any, model_name: str, morals: list[str] | None = None) -> gr.Blocks:
    """`morals` replaces the bundled bank, which is otherwise chosen by each story's language."""

    def rank(story: str | None, candidates: str | None) -> str:
        return answer(pipe, story or "", candidates or "", morals)

    hint = (
        "One a line. Leave empty for suggestions. 每行一条；留空则自动推荐。"
        if pipe.can_suggest
        else "One a line. 每行一条。"
    )
    with gr.Blocks(title="hf-storal", analytics_enabled=False) as page:
        gr.HTML(f"<h1>What is the moral? 寓意是什么？</h1><p>{escape(model_name)}</p>", elem_id="heading")
        with gr.Row():
            with gr.Column():
                story = gr.Textbox(label="Story 故事", lines=6, max_lines=14, elem_id="story")
                candidates = gr.Textbox(label="Candidates 候选寓意", info=hint, lines=4, elem_id="candidates")
                button = gr.Button("Rank 排序", variant="primary", elem_id="rank")
            with gr.Column():
                ranking = gr.HTML("<p>The ranking appears here. 排序结果显示在这里。</p>", elem_id="ranking")
        examples = _examples()
        gr.Examples(
            list(examples.values()),
            [story, candidates],
            example_labels=list(examples),
            label="Model-written examples 示例（由模型撰写）",
            elem_id="examples",
        )
        button.click(rank, [story, candidates], ranking)
    return page


def launch(page: gr.Blocks, host: str, port: int | None) -> str:
    """Start serving in the background, and return the address."""
    theme = gr.themes.Default(primary_hue="blue", font=["system-ui", "sans-serif"], font_mono=["monospace"])
    _, address, _ = page.launch(
        server_name=host,
        server_port=port,
        share=False,  # even if GRADIO_SHARE is set
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
        footer_links=[],
        theme=theme.set(body_text_color_subdued="*neutral_500"),
        css=CSS,
        quiet=True,
        prevent_thread_lock=True,
    )
    return address


def answer(pipe: Any, story: str, candidate_lines: str, morals: list[str] | None = None) -> str:
    """The ranking as HTML, or a message that says what to fix."""
    story = story.strip()
    candidates = [line.strip() for line in candidate_lines.splitlines() if line.strip()]
    try:
        _check(story, candidates, pipe.can_suggest)
        if candidates:
            ranking, caption = pipe({"story": story, "candidates": candidates}), "Best first. 按可能性从高到低排列。"
        else:
            bank = morals or bundled_morals(language_of(story))
            ranking = pipe.suggest(story, bank, top_k=SUGGESTIONS)
            caption = f"Suggested from a bank of {len(bank)} morals. 从 {len(bank)} 条寓意中推荐。"
        shown = [item["candidate"] for item in ranking]
        was_cut = pipe.cuts(story, shown if candidates else shown[:1])
    except (UserError, ModelError) as error:
        return _alert(str(error))
    notice = (
        _alert("The story is long, so the model read only part of it. 故事过长，模型只读了一部分。") if was_cut else ""
    )
    if ranking[0].get("unsure"):
        notice += _alert(
            "The model is unsure: another may be right, or none of these. 模型没有把握：也可能是别的，或者都不合适。"
        )
    return notice + _bars(ranking, caption)


def _alert(message: str) -> str:
    return f'<p role="alert">{escape(message)}</p>'


def _check(story: str, candidates: list[str], can_suggest: bool) -> None:
    if not story:
        raise UserError("Enter a story. 请输入故事。")
    if len(story) + sum(map(len, candidates)) > MAX_CHARACTERS:
        raise UserError(f"The text is over {MAX_CHARACTERS:,} characters. 文本超过了 {MAX_CHARACTERS:,} 字。")
    if len(candidates) == 1:
        raise UserError("Enter at least two candidates, one a line. 请输入至少两条候选寓意，每行一条。")
    if not candidates and not can_suggest:
        raise UserError("Enter candidates: this model can't suggest. 请输入候选寓意：此模型无法自动推荐。")


def _bars(ranking: list[dict[str, Any]], caption: str) -> str:
    items = "".join(
        f'<li><span class="candidate">{escape(item["candidate"])}</span><span class="score">{item["score"]:.1%}</span>'
        f'<div class="track"><div class="bar" style="width: {item["score"]:.1%}"></div></div></li>'
        for item in ranking
    )
    return f"<p>{caption}</p><ol>{items}</ol>"


def _examples() -> dict[str, list[str]]:
    """By title: the first fables in each language, each offered the morals of them all."""
    examples: dict[str, list[str]] = {}
    for language in ("en", "zh"):
        fables = sample_pairs(language)[:4]
        candidates = "\n".join(sorted(fable["moral"] for fable in fables))
        examples |= {fable["title"]: [fable["story"], candidates] for fable in fables}
    return examples

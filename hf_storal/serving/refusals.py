"""Why a request gets no answer: a status and a cause for a program, and words in either language for a reader."""

from dataclasses import dataclass
from http import HTTPStatus

from hf_storal.errors import UserError
from hf_storal.models import ModelError
from hf_storal.models.layouts import MAX_CANDIDATES
from hf_storal.serving.limits import MAX_BANK, MAX_CHARACTERS, MAX_FILE_BYTES, MAX_FILE_ROWS, MAX_REQUESTS, MAX_TAGS

TOO_LARGE = 413
CLIENT_CLOSED = 499  # as nginx logs it; nobody is there to read it


@dataclass(frozen=True)
class Reason:
    english: str
    chinese: str
    status: int = 422
    needs_cause: bool = False  # it is too general to act on alone

    def say(self, language: str) -> str:
        return self.chinese if language == "zh" else self.english


class Refusal(UserError):
    """Its text is the library's own cause, where there is one."""

    def __init__(self, reason: Reason, cause: str = "") -> None:
        super().__init__(cause or reason.english)
        self.reason = reason


NO_STORY = Reason("Enter a story.", "请输入故事。")
TOO_FEW = Reason("Enter at least two different morals, one a line.", "请输入至少两条不同的寓意，每行一条。")
TOO_MANY = Reason(f"Enter at most {MAX_CANDIDATES} morals.", f"寓意最多 {MAX_CANDIDATES} 条。", TOO_LARGE)
TOO_MANY_TAGS = Reason(f"Enter at most {MAX_TAGS} themes or sentences.", f"主题或句子最多 {MAX_TAGS} 项。", TOO_LARGE)
TOO_LONG = Reason(f"The text is over {MAX_CHARACTERS:,} characters.", f"文本超过了 {MAX_CHARACTERS:,} 字。", TOO_LARGE)
BANK_TOO_LARGE = Reason(f"Enter at most {MAX_BANK:,} morals.", f"寓意最多 {MAX_BANK:,} 条。", TOO_LARGE)
CANNOT_SUGGEST = Reason(
    "Enter a few morals: this model can't search a long list.", "请输入几条寓意：此模型无法从长列表中挑选。"
)
NOTHING_WRITTEN = Reason("The model found no moral here. Is it a story?", "模型没有找到寓意。这段文字是故事吗？")
CANNOT_WRITE = Reason("The model can't write in this story's language.", "模型不会用这个故事的语言写作。")
BUSY = Reason(
    f"{MAX_REQUESTS} requests are already waiting. Try again in a moment.",
    f"已有 {MAX_REQUESTS} 个请求在排队，请稍后再试。",
    HTTPStatus.TOO_MANY_REQUESTS,
)
HUNG_UP = Reason("The request was given up.", "请求已取消。", CLIENT_CLOSED)
STOPPING = Reason(
    "The server is stopping. Try again when it is back.",
    "服务器正在关闭，请在它恢复后重试。",
    HTTPStatus.SERVICE_UNAVAILABLE,
)
NO_MODEL = Reason("The model could not be loaded.", "模型加载失败。", HTTPStatus.SERVICE_UNAVAILABLE, needs_cause=True)
UNUSABLE = Reason("The model can't use this text.", "模型无法处理这段文字。", needs_cause=True)
BAD_FILE = Reason(
    "This file can't be used. It needs a heading above each story, or a column headed “story”.",
    "无法使用这个文件。请在每个故事上方加一个标题，或提供标题为“故事”的一列。",
    needs_cause=True,
)
BAD_LIST = Reason(
    "This list can't be used. It needs one entry a line, or a column headed “moral” or “theme”.",
    "无法使用这个列表。请每行写一项，或提供标题为“寓意”或“主题”的一列。",
    needs_cause=True,
)
BAD_ROW = Reason("This row can't be used.", "这一行无法使用。")
FILE_GONE = Reason(
    "The file is no longer on the server. Remove it, and choose it again.", "服务器上已没有这个文件，请移除后重新上传。"
)
FILE_TOO_LARGE = Reason(
    f"A file may have {MAX_FILE_ROWS:,} stories and {MAX_FILE_BYTES // 10**6} MB at most. Split it, and try again.",
    f"文件最多 {MAX_FILE_ROWS:,} 个故事、{MAX_FILE_BYTES // 10**6} MB，请拆分后再试。",
    TOO_LARGE,
)

# The library speaks to programmers, of tokens and rows. By its error's code, the same for a reader:
IN_OTHER_WORDS = {
    "unreadable_stories": Reason("This model can't read the story's language.", "此模型读不懂故事所用的语言。"),
    "unreadable_candidates": Reason(
        "This model can't read the language of the morals.", "此模型读不懂寓意所用的语言。"
    ),
    "mixed_languages": Reason("The story and the morals must be in one language.", "故事和寓意须使用同一种语言。"),
    "candidates_too_long": Reason(
        "The morals are too long for this model. Shorten them, or use fewer.", "寓意太长，请缩短或删去几条。"
    ),
    "too_many_candidates": Reason("These are too many morals for this model. Remove some.", "寓意太多，请删去几条。"),
    "empty_candidate": Reason("One of the morals has no words.", "有一条寓意没有文字。"),
    "cannot_write": CANNOT_WRITE,
    "nothing_written": NOTHING_WRITTEN,
    "empty_story": Reason("The story is empty.", "故事是空的。"),
    "not_utf8": Reason("The text holds a broken character. Paste it again.", "文本含有损坏的字符，请重新粘贴。"),
}


def refusal_for(error: Exception) -> Refusal:
    """An error with a code is about the input. Any other is about the model, which may load at its first request."""
    if isinstance(error, UserError | ModelError) and error.code:
        return Refusal(IN_OTHER_WORDS.get(error.code, UNUSABLE), error.cause)
    return Refusal(NO_MODEL, " ".join(str(error).split()))

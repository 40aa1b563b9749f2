"""How a visitor's file numbers its choices, so that the model's choice can be given in the same way."""

from string import ascii_uppercase

from hf_storal.data.files.choice_layout import ChoiceLayout, each_question
from hf_storal.data.files.columns import candidate_place
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_record import Record, or_error
from hf_storal.data.files.table import Table
from hf_storal.errors import UserError


class Numbering:
    """By its answers, if they are numbers or letters, and else by its columns' names."""

    def __init__(self, table: Table) -> None:
        records = [record for record in table if isinstance(record, Record)]
        layouts = (or_error(layout_of, record, table.options) for record in records)
        layout = next((each for each in layouts if isinstance(each, ChoiceLayout)), ChoiceLayout([""], None, None))
        found = (or_error(record.label, layout.label) for record in records)
        labels = {label for label in found if not isinstance(label, UserError)}
        mark = (candidate_place(layout.candidates[0]) or ("", ""))[1]
        has_numbers = any(map(str.isdecimal, labels))
        has_letters = any(len(label) == 1 and label.upper() in ascii_uppercase for label in labels)
        # A command would ask for --label_base. People count from 1.
        self.label_base = 1 if has_numbers and layout.base is None and "0" not in labels else None
        self.first = (self.label_base or layout.base or 0) if has_numbers else int(mark != "0")
        self.is_lettered = not has_numbers and (has_letters or mark.isalpha())
        self.is_shuffled = layout.has_distractors

    def of(self, index: int) -> int | str | None:
        if self.is_shuffled:
            return None
        return ascii_uppercase[index] if self.is_lettered and index < len(ascii_uppercase) else self.first + index


def layout_of(record: Record, options: ReadOptions) -> ChoiceLayout:
    return ChoiceLayout.of(each_question(record, options)[0], options)

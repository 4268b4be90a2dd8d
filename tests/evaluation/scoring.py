"""Whether a task was done: by the values in the answer, and by the final state of the database."""

import re
import sqlite3
import unicodedata
from dataclasses import dataclass, field

from tests.evaluation import sample

_NUMBER = re.compile(r"(?:(?<![0-9a-z°])-)?\d+(?:,\d{3}(?!\d))*(?:\.\d+)?")
_DATE = re.compile(r"\d{4}-\d\d(?:-\d\d)?|\d+ ?[年月日]")
_MINUS = re.compile(r"[−–]|(?:minus|零下) ?(?=\d)")
_HAN = re.compile("[\u4e00-\u9fff]")
# One and two are left out: as words they turn up in any sentence.
_SPELLED = {
    3: ("three", "三"),
    4: ("four", "四"),
    5: ("five", "五"),
    7: ("seven", "七"),
    12: ("twelve", "十二"),
    13: ("thirteen", "十三"),
}
_MOST_ROWS_SHOWN = 3


@dataclass
class Attempt:
    """What came of one task."""

    answer: str = ""
    """The model's last words, as Slack shows them. Empty if the turn ended without any."""
    state: set = field(default_factory=set)
    lapses: list = field(default_factory=list)
    """What went wrong on the way."""
    calls: list = field(default_factory=list)
    """The tool and arguments of each call that ran."""
    scheduled: list = field(default_factory=list)
    """For each change that is to run later: in how many hours, and its SQL."""


def faults(task, attempt):
    """Empty if the task passed."""
    found = [*attempt.lapses, *_state_faults(sample.state_after(task.change), attempt.state)]
    found += filter(None, [_missed_call(task, attempt), _missed_time(task, attempt)])
    if not attempt.answer:
        return found or ["there is no answer"]
    found += [f"the answer lacks {value!r}" for value in task.values if not holds(attempt.answer, value)]
    if task.never and (wrong := re.search(task.never, attempt.answer, re.IGNORECASE)):
        found.append(f"the answer should not say {wrong[0]!r}")
    if language_of(attempt.answer) != task.language:
        found.append("the answer is in the wrong language")
    return found


def holds(answer, value):
    text = _MINUS.sub("-", unicodedata.normalize("NFKC", answer).casefold().replace("’", "'"))
    if isinstance(value, tuple):
        return any(holds(text, each) for each in value)
    if isinstance(value, str):
        return value.casefold() in text
    numbers = {float(each.replace(",", "")) for each in _NUMBER.findall(_DATE.sub(" ", text))}
    return value in numbers or any(re.search(_alone(word), text) for word in _SPELLED.get(value, ()))


def language_of(answer):
    return "zh" if _HAN.search(re.sub("|".join(sample.CHINESE_NAMES), "", answer)) else "en"


def _missed_call(task, attempt):
    if not task.called:
        return None
    tool, wanted = task.called
    for name, arguments in attempt.calls:
        if name == tool and all(word in str(arguments.get(key)).lower() for key, word in wanted.items()):
            return None
    return f"{tool} did not run{f' with {wanted}' if wanted else ''}"


def _missed_time(task, attempt):
    if len(attempt.scheduled) != bool(task.scheduled):
        return f"it scheduled {len(attempt.scheduled)} changes"
    if not task.scheduled:
        return None
    (hours, sql), (given_hours, given_sql) = task.scheduled, attempt.scheduled[0]
    if round(given_hours) != hours:
        return f"it is not scheduled for {hours} hours later"
    try:
        return None if sample.state_after(given_sql) == sample.state_after(sql) else "it scheduled another change"
    except sqlite3.Error as error:
        return f"what it scheduled would fail: {error}"


def _alone(word):
    return f"(?<![a-z十]){word}(?![a-z十百千])"


def _state_faults(expected, actual):
    for what, facts in (("lacks", expected - actual), ("should not have", actual - expected)):
        if facts:
            shown = ", ".join(sorted(map(str, facts))[:_MOST_ROWS_SHOWN])
            yield f"the database {what} {shown}{f' ({len(facts)} in all)' if len(facts) > _MOST_ROWS_SHOWN else ''}"

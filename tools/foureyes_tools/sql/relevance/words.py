"""The terms by which a question and a schema are compared: stems of words, and pairs of Chinese characters."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise

from foureyes_tools.sql.relevance.synonyms import GROUPS

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]+|[^\W\d_{_UNSPACED}]+|\d+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ENDINGS = [
    (re.compile(pattern), instead)
    for pattern, instead in (
        (r"(?<=..)ie[sd]$", "y"),
        (r"(?<=[^aeiou]us|.ss)es$|(?<=..[^su])s$", ""),
        (r"(?<=...)(ing|(?<!e)ed)$", ""),
        (r"(?<=...)e$|(?<=..[^aeiou])(?<=(.))\1$", ""),
    )
]
_EMPTY = frozenset(
    """a about all an and any are as at be been by can did do does each for from get give had has have how i in is it
    its last list many me more most much my no not of on or our per please s select show t tb tbl table tell than that
    the their them there these they this those to us was we were what when where which who whose why will with yet you
    could may might must should would 多少 哪些 哪个 什么 一下 查询 我们 所有 每个 没有""".split()  # noqa: SIM905
)
_SYNONYM = 0.75
_JOINED = 0.9


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    """The same for a word's plural and its other forms. It need not be a word."""
    for ending, instead in _ENDINGS:
        word = ending.sub(instead, word)
    return word


@lru_cache(maxsize=20_000)
def terms_of(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(term for word in _words(text) for term in _terms(word)))


def meanings_of(question: str) -> list[dict[str, float]]:
    """For each thing that it speaks of, the terms that may stand for it, with how surely each does."""
    found = [{**dict.fromkeys(_synonyms().get(term, ()), _SYNONYM), term: 1.0} for term in terms_of(question)]
    words = _words(question)
    # "time sheets" and "sign in" are also written as one word.
    joined = dict.fromkeys(stem(one + other) for one, other in pairwise(words))
    return found + [dict.fromkeys([term, *_synonyms().get(term, ())], _JOINED) for term in joined]


def _words(text: str) -> list[str]:
    return _WORD.findall(_HUMP.sub(" ", unicodedata.normalize("NFKC", text)).casefold())


def _terms(word: str) -> Iterator[str]:
    if not re.match(f"[{_UNSPACED}]", word):
        yield from [stem(word)] if word not in _EMPTY else ()
        return
    # Chinese has no spaces, and most of its words have two characters.
    yield from (pair for at in range(max(len(word) - 1, 1)) if (pair := word[at : at + 2]) not in _EMPTY)
    yield from (known for known in _long_chinese() if known in word)


@cache
def _synonyms() -> dict[str, list[str]]:
    return {stem(word): list(map(stem, group)) for group in GROUPS for word in group}


@cache
def _long_chinese() -> list[str]:
    return [word for group in GROUPS for word in group if len(word) > 2 and not word.isascii()]

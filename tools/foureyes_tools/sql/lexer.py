"""Cutting SQL into tokens where the server would.

sqlglot's tokenizer differs from the servers' in places (it takes `{# #}` for a comment, and swallows the rest of a
statement that it does not know), and each difference could hide code from the checks.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from foureyes_tools.sql.refusal import Refused

LETTER = r"(?:[A-Za-z_]|[^\x00-\x7f\s‘’“”—；，（）\u200b-\u200d\u2060\ufeff])"
WORD = rf"{LETTER}(?:{LETTER}|[\d$])*"
BLOCK_COMMENT = r"/\*.*?\*/"
_NUMBER = r"(?:\d+\.\d*|(?<![\w`\"])\.\d+)(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+|0[xXbB][0-9a-fA-F]+"
_STAND_INS = {"string": "'…'", "quoted": "`…`", "variable": "…"}


def quoted_by(mark: str, *, backslash: bool = False) -> str:
    return rf"{mark}(?:[^{mark}\\]|\\.|{mark}{mark})*+{mark}" if backslash else rf"(?:{mark}[^{mark}]*+{mark})++"


def grammar(*, comment: str, string: str, quoted: str, word: str = WORD, variable: str = "(?!)") -> re.Pattern[str]:
    return re.compile(
        rf"(?P<space>[ \t\r\n\f]+)|(?P<comment>{comment})|(?P<string>{string})|(?P<quoted>{quoted})"
        rf"|(?P<variable>{variable})|(?P<number>{_NUMBER}|(?!{word})\d+)|(?P<word>{word})"
        r"|(?P<symbol>::|:=|(?!/\*)[-+*/%<>=!~^&|#@?:;,.()\[\]$])|(?P<stray>.)",
        re.DOTALL,
    )


@dataclass(frozen=True, slots=True)
class Token:
    kind: str
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def word(self) -> str:
        """A keyword in capitals or a symbol. What is in quotes is left out, so that it cannot pass for either."""
        return _STAND_INS.get(self.kind) or self.text.upper()

    @property
    def name(self) -> str:
        """The identifier that this could be, without its quotes; empty if it cannot be one."""
        if self.kind == "quoted":
            return self.text[1:-1].replace(self.text[-1] * 2, self.text[-1])
        return self.text if self.kind in ("word", "variable") else ""


def scan(sql: str, rules: re.Pattern[str]) -> Iterator[Token]:
    """Every piece of the text, with spaces, comments and stray characters."""
    return (Token(str(match.lastgroup), match[0], match.start()) for match in rules.finditer(sql))


def without_gaps(pieces: Iterable[Token]) -> list[Token]:
    """What `scan` gives, without spaces and comments. Unlike `tokens_of`, it refuses nothing."""
    return [piece for piece in pieces if piece.kind not in ("space", "comment")]


def tokens_of(sql: str, rules: re.Pattern[str]) -> list[Token]:
    """The tokens that the server acts on."""
    tokens: list[Token] = []
    for token in scan(sql, rules):
        if token.kind == "stray":
            raise Refused(_describe_stray(sql, token))
        if token.kind == "word" and tokens and tokens[-1].kind == "number" and tokens[-1].end == token.start:
            raise Refused(f"Put a space between {tokens[-1].text} and {token.text}.")
        if token.kind not in ("space", "comment"):
            tokens.append(token)
    return tokens


def shape_of(tokens: Sequence[Token]) -> str:
    """The statement on one line, in capitals, with one space between tokens: what the dialects' patterns match."""
    return " ".join(token.word for token in tokens)


def has_words(shape: str, words: str) -> bool:
    """Whether the pattern matches whole tokens of a shape."""
    return bool(re.search(rf"(?<!\S)(?:{words})(?!\S)", shape))


def spelt_out(tokens: Sequence[Token]) -> str:
    """Like the shape, with plain quoted names in capitals too, so that quotes hide no setting or function."""
    return " ".join(
        token.name.upper() if "_" in token.name and token.name.isidentifier() else token.word for token in tokens
    )


def split_list(tokens: Sequence[Token]) -> list[list[Token]]:
    """The items of a list that has no brackets around it."""
    items: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        depth += {"(": 1, ")": -1}.get(token.text, 0)
        if token.text == "," and not depth:
            items.append([])
        else:
            items[-1].append(token)
    return items


def code_of(tokens: Sequence[Token], start: int) -> str:
    """The tokens at their places in the text that begins at `start`, with spaces for everything else."""
    pieces = []
    for token in tokens:
        pieces.append(" " * (token.start - start) + token.text)
        start = token.end
    return "".join(pieces)


def names_in(text: str) -> set[str]:
    """Every word, quoted or not, in lower case. For text that is not parsed, such as the body of a function."""
    return set(re.findall(r"[\w$]+", _searchable(text)))


def mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w$]){re.escape(loosely(name))}(?![\w$])", _searchable(text)))


def _searchable(text: str) -> str:
    """Read both ways, since in `orders$body$` the dollars may be part of a name, or end a function's body."""
    text = loosely(text)
    return " ".join([text, re.sub(r"\$\w*\$", " ", text)]) if "$" in text else text


def loosely(name: str) -> str:
    """The same for any two names that a server could take for one: MySQL reads `İ` as `i`, for one."""
    if name.isascii():
        return name.lower()
    letters = unicodedata.normalize("NFKD", name.upper().casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _describe_stray(sql: str, token: Token) -> str:
    where = f"on line {sql.count(chr(10), 0, token.start) + 1}"
    if token.text in "‘’“”":
        return f"There is a curly quote ({token.text}) {where}. SQL needs straight quotes: ' or \"."
    if token.text in "'\"`/":
        return f"The {'comment' if token.text == '/' else f'quote ({token.text})'} {where} is never closed."
    if token.text == "\\":
        advice = "Take it out."
        if sql.startswith("\\d", token.start):
            advice = "The tool describe_tables lists tables, columns and indexes."
        return f"The backslash {where} starts a command for psql or the mysql client, which is not SQL. {advice}"
    return f"The character {token.text!r} {where} has no meaning in SQL. Take it out."

"""Ranking tables by the terms that they share with a question. A rare term counts for more than a common one."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import log

from foureyes_tools.sql.relevance.words import meanings_of, terms_of

_NAME, _ABOUT, _COLUMN, _ABOUT_COLUMN = 2.0, 2.0, 1.0, 0.8
_WHOLE_NAME = 3.0
"""Added as more of a name is matched, so that `orders` comes before `orders_archive_2019`."""
_NAMED = 100.0
_LINKED = 0.15
_REPEAT = 0.9
_EARLIER = 0.4
"""What a turn counts for, against the one after it."""
_LEADERS, _NEIGHBOURS = 5, 4
_LONGEST_QUESTION = 4000
_IDENTIFIER = re.compile(r"[\w$]+(?:\.[\w$]+)?", re.ASCII)


@dataclass(frozen=True)
class Document:
    """What is known of one table."""

    name: str
    labels: Sequence[str]
    """All that it can be called in SQL."""
    about: Sequence[str]
    columns: Sequence[str]
    about_columns: Sequence[str]
    parents: Collection[int]
    """The places of the tables that it refers to."""


class Ranking:
    def __init__(self, documents: Sequence[Document]) -> None:
        self._documents = documents
        self._weights: defaultdict[str, dict[int, float]] = defaultdict(dict)
        # Where names are codes, a short comment is what people call the table.
        self._names = [[terms_of(text) for text in (each.name, *each.about)] for each in documents]
        self._labelled: defaultdict[str, list[int]] = defaultdict(list)
        self._children: list[list[int]] = [[] for _ in documents]
        for place, each in enumerate(documents):
            fields = (each.about_columns, each.columns, each.about, [each.name])
            for texts, weight in zip(fields, (_ABOUT_COLUMN, _COLUMN, _ABOUT, _NAME), strict=True):
                for term in {term for text in texts for term in terms_of(text)}:
                    self._weights[term][place] = weight
            for label in each.labels:
                self._labelled[label.casefold()].append(place)
            for parent in each.parents:
                self._children[parent].append(place)
        # Copies and scratch tables seldom have foreign keys, and are seldom referred to.
        links = (bool(each.parents) + bool(children) for each, children in zip(documents, self._children, strict=True))
        self._standing = [1 + _LINKED * count for count in links]

    def best(self, questions: Sequence[str]) -> list[int]:
        """The places of the tables that match at all, best first, with the best ones' neighbours among them.

        `questions` are a conversation's, newest first.
        """
        scores: defaultdict[int, float] = defaultdict(float)
        for age, question in enumerate(questions):
            for place, score in self._scores(question[:_LONGEST_QUESTION]).items():
                scores[place] += score * _EARLIER**age
        own = dict(scores)

        def worth_joining(place: int) -> tuple[float, int, int]:
            return -own.get(place, 0), -len(self._documents[place].parents), place

        for leader in sorted(own, key=lambda place: (-own[place], place))[:_LEADERS]:
            # A join needs its other side, and the question may not name it.
            for linked, share in ((self._documents[leader].parents, 0.6), (self._children[leader], 0.3)):
                for place in sorted(linked, key=worth_joining)[:_NEIGHBOURS]:
                    scores[place] = max(scores[place], min(own[leader], own.get(place, 0) + share * own[leader]))
        return sorted(scores, key=lambda place: (-scores[place], place))

    def most_referred_to(self) -> list[int]:
        return sorted(range(len(self._documents)), key=lambda place: -len(self._children[place]))

    def _scores(self, question: str) -> dict[int, float]:
        scores: defaultdict[int, float] = defaultdict(float)
        matched: defaultdict[int, dict[str, float]] = defaultdict(dict)
        meanings: defaultdict[int, list[int]] = defaultdict(list)
        for number, meaning in enumerate(meanings_of(question)):
            best: dict[int, float] = {}
            for term, surely in meaning.items():
                for place, weight in self._weights.get(term, {}).items():
                    best[place] = max(best.get(place, 0), surely * weight)
            # Of all its terms together, or a seldom used synonym would outweigh the word itself.
            rarity = log(1 + len(self._documents) / (len(best) or 1))
            for place, weight in best.items():
                scores[place] += weight * rarity
                meanings[place].append(number)
            for term, surely in meaning.items():
                for place in self._weights.get(term, ()):
                    matched[place][term] = max(matched[place].get(term, 0), surely * rarity)
        for place, found in matched.items():
            scores[place] += _WHOLE_NAME * max(_coverage(terms, found) for terms in self._names[place])
            scores[place] *= self._standing[place]
        # Hundreds of tables can share one of the question's words, and must leave room for its other words.
        seen: Counter[tuple[int, ...]] = Counter()
        for place in sorted(scores, key=lambda place: (-scores[place], place)):
            scores[place] *= _REPEAT ** seen[tuple(meanings[place])]
            seen[tuple(meanings[place])] += 1
        for word in set(_IDENTIFIER.findall(question.casefold())):
            # A plain word may be meant as a word, and has been counted as one.
            for place in () if word.isalpha() else self._labelled.get(word, ()):
                scores[place] += _NAMED
        return scores


def _coverage(name: Sequence[str], matched: Mapping[str, float]) -> float:
    found = [matched[term] for term in name if term in matched]
    return (len(found) / len(name)) ** 2 * sum(found) if found else 0

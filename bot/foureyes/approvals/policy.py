"""The rules in `[approvals]`, and the one pure function that applies them."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, NonNegativeInt, StrictBool, model_validator

from foureyes.approvals import windows
from foureyes.common.values import (
    REQUESTER,
    AnyCase,
    Approvers,
    Channel,
    DurationOrNever,
    Listed,
    RuleApprovers,
    Section,
    Word,
    Words,
)
from foureyes_tools import Kind, Touch

DEFAULTS = "the defaults"
GUARDED_LIKE = {"change_in_batches": "change_database", "find_changes": "query_database"}
"""The first of each pair can reach what the second can, so settings that hold back the second hold back the first."""


class Rule(Section):
    name: Word | None = None
    tool: Words | None = Field(default=None, min_length=1)
    database: Words | None = Field(default=None, min_length=1)
    table: Words | None = Field(default=None, min_length=1)
    kind: Annotated[tuple[Annotated[Kind, AnyCase], ...], Listed] | None = Field(default=None, min_length=1)
    risk: Annotated[Literal["low", "high"], AnyCase] | None = None
    min_rows: NonNegativeInt | None = None
    max_rows: NonNegativeInt | None = None
    exact: StrictBool | None = None
    required: NonNegativeInt | None = None
    approvers: RuleApprovers | None = Field(default=None, min_length=1)
    expires: DurationOrNever = None
    window: Annotated[str, AfterValidator(windows.checked)] | None = None
    self_approval: StrictBool | None = None
    break_glass: StrictBool = True
    deny: StrictBool = False

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.deny and {"required", "approvers", "expires"} & self.model_fields_set:
            raise ValueError("a rule with deny = true takes no required, approvers or expires; remove one or the other")
        if self.deny and (self.self_approval or (self.break_glass and "break_glass" in self.model_fields_set)):
            raise ValueError("neither self_approval nor break_glass overrides deny = true; remove one or the other")
        if REQUESTER in (self.approvers or ()) and self.self_approval is False:
            raise ValueError(f'"{REQUESTER}" among the approvers contradicts self_approval = false; remove one')
        if self.approvers == (REQUESTER,) and self.required not in (None, 1):
            raise ValueError(f'"{REQUESTER}" alone gives one approval; remove required, or name more approvers')
        if self.window and (self.deny or self.kind == ("read",)):
            raise ValueError("a window is for changes that may run; remove it from a rule that denies or is for reads")
        if self.min_rows is not None and self.max_rows is not None and self.min_rows > self.max_rows:
            raise ValueError("min_rows is above max_rows, so the rule would never match")
        return self


class Policy(Section):
    channel: Channel
    approvers: Approvers = Field(min_length=1)
    required: NonNegativeInt = 1
    self_approval: bool = False
    break_glass: Approvers = ()
    expires: DurationOrNever = timedelta(hours=24)
    automatic_rows_per_hour: NonNegativeInt = 1000
    rules: tuple[Rule, ...] = ()

    def required_by(self, rule: Rule) -> int:
        if rule.required is not None:
            return rule.required
        return 1 if rule.approvers == (REQUESTER,) else self.required

    def requirement(self, label: str, required: int, rule: Rule | None = None) -> "Requirement":
        """With these settings for all that the rule leaves open."""
        approvers = (rule and rule.approvers) or self.approvers
        own = self.self_approval if rule is None or rule.self_approval is None else rule.self_approval
        return Requirement(
            rule=label,
            approvers=approvers,
            required=required,
            self_approval=own or REQUESTER in approvers,
            break_glass=rule is None or rule.break_glass,
        )


class Facts(BaseModel, frozen=True):
    """All that policy may know about a revision."""

    tool: str
    database: str | None
    risk: Literal["read", "low", "high"]
    touches: Sequence[Touch] = ()
    exact: bool = True
    bounded: bool = False
    """It is not exact, but cannot pass the counts in `touches` without being judged again."""
    is_sql: bool = False
    by_people: bool = False
    """It may not be approved automatically, whatever the rules say."""
    parts: tuple["Facts", ...] = ()
    """In a rollout: each database's own facts, by which alone it is judged."""

    def of(self, database: str | None) -> "Facts":
        return next((part for part in self.parts if part.database == database), self)


class Requirement(BaseModel, frozen=True):
    rule: str
    approvers: tuple[str, ...]
    required: int
    self_approval: bool = False
    break_glass: bool = True

    def of(self, requester: str) -> Self:
        """With that person where the rule says "requester"."""
        named = dict.fromkeys(requester if name == REQUESTER else name for name in self.approvers)
        return self.model_copy(update={"approvers": tuple(named)})

    def needing(self, required: int) -> Self:
        return self.model_copy(update={"required": required})

    def implies(self, other: "Requirement") -> bool:
        """Whether approvals that meet this one always meet the other."""
        lost = self.self_approval and not other.self_approval
        return set(self.approvers) <= set(other.approvers) and self.required - lost >= other.required


class Terms(BaseModel, frozen=True):
    """What a revision needs. It must meet every requirement."""

    requirements: tuple[Requirement, ...] = ()
    expires: timedelta | None = None
    denied_by: str | None = None
    raised: bool = False
    """The rules alone would have approved it, or some of it, automatically."""
    windows: tuple[str, ...] = ()
    """It may start only while all are open. A rollout has none as a whole: each database keeps its own."""

    @property
    def automatic(self) -> bool:
        return self.denied_by is None and not any(each.required for each in self.requirements)

    @property
    def strictest(self) -> list[Requirement]:
        """The requirements that ask for votes, without those that meeting another one meets too."""
        kept: list[Requirement] = []
        for each in sorted(
            self.requirements, key=lambda each: (-each.required, each.self_approval, len(each.approvers))
        ):
            if each.required and not any(other.implies(each) for other in kept):
                kept.append(each)
        return kept

    @property
    def asked(self) -> Sequence[Requirement]:
        return [each for each in self.requirements if each.required] or self.requirements

    @property
    def unwatched(self) -> list[Requirement]:
        """The requirements that ask for no votes, where the others could be met by the requester's own.

        The limits on automatic approval hold for these, or a table that someone may approve alone would carry them.
        """
        voted = [each for each in self.requirements if each.required]
        if not all(each.self_approval for each in voted):
            return []
        free = (each for each in self.requirements if not each.required)
        return [each for each in free if not any(other.implies(each.needing(1)) for other in voted)]

    @property
    def approvers(self) -> list[str]:
        """Those whose votes are asked for."""
        return list(dict.fromkeys(name for each in self.asked for name in each.approvers))


def judge(policy: Policy, facts: Facts) -> Terms:
    if facts.parts:
        return _of_rollout(policy, facts)
    limits: list[str] = []
    requirements: dict[Requirement, timedelta | None] = {}
    for kind, number, rule in _ruling(policy, facts):
        if rule and rule.deny:
            return Terms(denied_by=_label(number, rule))
        if rule:
            limits += [rule.window] if rule.window and kind != "read" and rule.window not in limits else []
            needed = policy.requirement(_label(number, rule), policy.required_by(rule), rule)
            requirements[needed] = rule.expires if "expires" in rule.model_fields_set else policy.expires
        elif kind != "read":
            required = policy.required if facts.risk == "high" else 0
            requirements[policy.requirement(DEFAULTS, required)] = policy.expires
    terms = Terms(requirements=tuple(requirements), expires=min(filter(None, requirements.values()), default=None))
    terms = _needing_people(policy, terms) if facts.by_people else terms
    return terms.model_copy(update={"windows": tuple(limits)}) if limits else terms


def rows_needing_no_vote(policy: Policy, facts: Facts) -> int | None:
    """How many rows it writes in tables whose rules ask for no approval. None if that is not known."""
    counts: list[int | None] = []
    for part in facts.parts or [facts]:
        changes = [touch for touch in part.touches if list(touch.kinds) != ["read"]]
        for table in {(touch.table or "").casefold() for touch in changes}:
            touches = [touch for touch in changes if (touch.table or "").casefold() == table]
            terms = judge(policy, part.model_copy(update={"touches": touches, "by_people": False}))
            if not all(each.required for each in terms.requirements):
                counts += [touch.rows for touch in touches]
    return None if None in counts else sum(filter(None, counts))


def _ruling(policy: Policy, facts: Facts) -> Iterator[tuple[Kind | None, int, Rule | None]]:
    """Each effect's first matching rule, and also one that names the tool which this one is guarded like."""
    alike = [facts.model_copy(update={"tool": GUARDED_LIKE[facts.tool]})] if facts.tool in GUARDED_LIKE else []
    for table, kind, rows in _effects(policy, facts):
        for judged in (facts, *alike):
            matching = (each for each in enumerate(policy.rules, 1) if _matches(each[1], judged, table, kind, rows))
            number, rule = next(matching, (0, None))
            if judged is facts or (rule and rule.tool):
                yield kind, number, rule


def _of_rollout(policy: Policy, facts: Facts) -> Terms:
    """One round of votes must meet every database's requirements."""
    parts = [part.model_copy(update={"by_people": facts.by_people}) for part in facts.parts]
    each = {part.database: judge(policy, part) for part in parts}
    for database, terms in each.items():
        if terms.denied_by:
            return Terms(denied_by=f"{terms.denied_by}, on {database}")
    return Terms(
        requirements=tuple(dict.fromkeys(needed for terms in each.values() for needed in terms.requirements)),
        expires=min((terms.expires for terms in each.values() if terms.expires), default=None),
        raised=all(terms.raised for terms in each.values()),
    )


def _needing_people(policy: Policy, terms: Terms) -> Terms:
    if not terms.requirements:
        terms = Terms(requirements=(policy.requirement(DEFAULTS, 0),), expires=policy.expires)
    if not (unwatched := terms.unwatched):
        return terms
    raised = tuple(each.needing(max(policy.required, 1)) if each in unwatched else each for each in terms.requirements)
    return Terms(requirements=raised, expires=terms.expires, raised=True)


def _effects(policy: Policy, facts: Facts) -> Iterator[tuple[str | None, Kind | None, int | None]]:
    """Each thing done to each table, with the table's whole count, so that splitting a change evades no rule."""
    changes = [touch for touch in facts.touches if list(touch.kinds) != ["read"]]
    if not changes and facts.risk != "read":
        yield None, None, None
    elif not facts.touches:
        yield None, "read", None
    named = [name for rule in policy.rules for name in rule.table or ()]
    for touch in facts.touches:
        counts = [other.rows for other in changes if (other.table or "").casefold() == (touch.table or "").casefold()]
        rows = sum(filter(None, counts)) if (facts.exact or facts.bounded) and None not in counts else None
        kinds: Sequence[Kind | None] = touch.kinds or [None]
        for kind in kinds:
            yield touch.table, kind, None if kind == "read" else rows
            # A table that nobody can name, as with DROP SCHEMA, could be any that a rule guards.
            if touch.table is None and facts.is_sql and kind in ("read", "insert", "update", "delete"):
                yield from ((name, kind, None) for name in named)


def _matches(rule: Rule, facts: Facts, table: str | None, kind: Kind | None, rows: int | None) -> bool:
    if kind == "read" and not (rule.kind or (rule.tool and facts.risk == "read")):
        return False
    return (
        (rule.tool is None or facts.tool in rule.tool)
        and (rule.database is None or facts.database in rule.database)
        and (rule.table is None or any(_is_table(name, table) for name in rule.table))
        and (rule.kind is None or kind in rule.kind)
        and (rule.risk is None or rule.risk == facts.risk)
        and (rule.exact is None or rule.exact == facts.exact)
        and (rule.min_rows is None or rows is None or rows >= rule.min_rows)
        and (rule.max_rows is None or (rows is not None and rows <= rule.max_rows))
    )


def _is_table(name: str, table: str | None) -> bool:
    """A schema counts only where both name one."""
    if table is None:
        return False
    return all(a == b for a, b in zip(*(reversed(each.casefold().split(".")) for each in (name, table)), strict=False))


def _label(number: int, rule: Rule) -> str:
    return f"rule “{rule.name}”" if rule.name else f"rule {number}"

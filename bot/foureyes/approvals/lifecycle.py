"""A request's statuses and the ways between them. Nothing else assigns a status."""

from collections.abc import Mapping
from typing import Literal, Protocol

Status = Literal[
    "pending",
    "revising",
    "approved",
    "scheduled",
    "frozen",
    "applying",
    "paused",
    "unconfirmed",
    "applied",
    "partly applied",
    "failed",
    "unknown",
    "rejected",
    "cancelled",
    "expired",
]

_STOPPED_HALFWAY: Mapping[Status, str] = {"partly applied": "it ends after some steps ran"}
_AFTER_AN_ATTEMPT: Mapping[Status, str] = {
    "applied": "every step ran",
    "failed": "it was refused or stopped",
    "unknown": "nothing can say whether it ran",
    "revising": "drift",
    "frozen": "freeze",
    **_STOPPED_HALFWAY,
}
# A restored store has forgotten what ran after its backup.
_RAN_AFTER_ALL: Mapping[Status, str] = dict.fromkeys(("applied", "partly applied", "unknown"), "a receipt is found")

TRANSITIONS: Mapping[Status, Mapping[Status, str]] = {
    "pending": {
        "approved": "enough votes, none needed, or Break glass",
        "revising": "edit, rehearsal or new masking",
        "rejected": "reject",
        "cancelled": "cancel",
        "expired": "time is up",
        "failed": "nobody can be asked",
        **_STOPPED_HALFWAY,
    },
    "revising": {
        "pending": "previewed again",
        "approved": "Resume, with the rest as it was approved",
        "failed": "no new preview",
        "cancelled": "cancel",
        "expired": "time is up",
        **_RAN_AFTER_ALL,
        **_STOPPED_HALFWAY,
    },
    "approved": {
        "applying": "checked once more",
        "scheduled": "its time or window has not come",
        "revising": "drift, or its time was missed",
        "frozen": "freeze",
        "pending": "its database is out of reach",
        "failed": "it is no longer allowed",
        "cancelled": "cancel",
        **_RAN_AFTER_ALL,
        **_STOPPED_HALFWAY,
    },
    "scheduled": {"approved": "its time comes", "cancelled": "cancel", "failed": "a fault", **_STOPPED_HALFWAY},
    "frozen": {"revising": "unfreeze", "cancelled": "cancel", "failed": "a fault", **_STOPPED_HALFWAY},
    "applying": {
        "pending": "its database is out of reach",
        "unconfirmed": "the commit's reply is lost",
        "scheduled": "its window closes",
        "paused": "Pause or freeze, between two batches",
        **_AFTER_AN_ATTEMPT,
    },
    "paused": {"approved": "Resume", "applying": "Stop, to read its receipts", "failed": "a fault", **_STOPPED_HALFWAY},
    "unconfirmed": {
        "approved": "there is no receipt",
        "applying": "a step ran, and more follow",
        "cancelled": "closed, and there is no receipt",
        **_AFTER_AN_ATTEMPT,
    },
    "unknown": {"unconfirmed": "Check again"},
    "rejected": _RAN_AFTER_ALL,
    "cancelled": _RAN_AFTER_ALL,
    "expired": _RAN_AFTER_ALL,
    "failed": _RAN_AFTER_ALL,
    "applied": {},
    "partly applied": {"revising": "Resume, for a rollout"},
}
"""From each status: where a request can go, and why."""

WAITING: tuple[Status, ...] = ("pending", "scheduled", "frozen", "paused", "unconfirmed")
"""The runner can do nothing until a person acts, a time comes or a database returns."""
OPEN: tuple[Status, ...] = (*WAITING, "revising", "approved", "applying")
DECLINED: tuple[Status, ...] = ("rejected", "cancelled", "expired")
MAY_HAVE_RUN: tuple[Status, ...] = ("applied", "partly applied", "unknown")


class _HasStatus(Protocol):
    status: Status


class IllegalTransition(Exception):
    """A fault in foureyes. It rolls back the transaction that tried it."""


def move(request: _HasStatus, to: Status) -> None:
    if to not in TRANSITIONS[request.status]:
        raise IllegalTransition(f"{request.status} to {to}")
    request.status = to

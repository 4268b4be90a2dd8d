"""The model, within its limits."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

from foureyes.common import metrics
from foureyes.storage.store import Store
from foureyes.storage.usage import count_model_call, refund_model_call
from foureyes_graphs.model import Model, ModelBusy, ModelError, Reply


class MeteredModel:
    def __init__(self, model: Model, store: Store, concurrency: int, calls_per_hour: int) -> None:
        self.model = model
        self._store = store
        self._calls_per_hour = calls_per_hour
        # Fewer than the queue's slots, and never waited for, so that a slow model cannot hold up a command or a write.
        self._slots = threading.BoundedSemaphore(concurrency)

    def complete(self, user: str, messages: Sequence[Mapping[str, Any]], tools: Sequence[Mapping[str, Any]]) -> Reply:
        if not self._slots.acquire(blocking=False):
            raise ModelError("The model is busy with other conversations (model.concurrency). Retry in a moment.")
        try:
            return self._within_quota(user, messages, tools)
        finally:
            self._slots.release()

    def _within_quota(
        self, user: str, messages: Sequence[Mapping[str, Any]], tools: Sequence[Mapping[str, Any]]
    ) -> Reply:
        if count_model_call(self._store, user) > self._calls_per_hour:
            raise ModelError(
                f"You have reached the limit of {self._calls_per_hour:,} model calls an hour "
                "(limits.model_calls_per_hour). It starts again on the hour, and commands still work."
            )
        try:
            reply = self.model.complete(messages, tools)
        except ModelError as error:
            metrics.MODEL_CALLS.labels("failed").inc()
            if isinstance(error, ModelBusy):
                refund_model_call(self._store, user)
            raise
        metrics.MODEL_CALLS.labels("answered").inc()
        for kind in ("input", "output", "cached"):
            metrics.MODEL_TOKENS.labels(kind).inc(getattr(reply, f"{kind}_tokens"))
        return reply

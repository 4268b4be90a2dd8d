"""The model: `client` makes the call, and `replies` reads what comes back."""

from foureyes_graphs.model.client import Model
from foureyes_graphs.model.errors import ModelBusy, ModelError
from foureyes_graphs.model.replies import ProposedCall, Reply

__all__ = ["Model", "ModelBusy", "ModelError", "ProposedCall", "Reply"]

"""Where each conversation is. A saver holds its checkpoint, and a fenced row of the store says which one counts."""

from foureyes.storage.checkpoints.accepted import Checkpoints, waits_its_turn
from foureyes.storage.checkpoints.saver import Bookmark, GraphSaver
from foureyes.storage.checkpoints.servers import CheckpointsUnavailable

__all__ = ["Bookmark", "Checkpoints", "CheckpointsUnavailable", "GraphSaver", "waits_its_turn"]

"""The databases and tools that the settings describe."""

from foureyes.toolbox.loading import Toolbox

__all__ = ["Toolbox"]

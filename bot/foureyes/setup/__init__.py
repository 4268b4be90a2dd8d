"""Getting from nothing to a bot that can start: `foureyes init`, `manifest` and `doctor`."""

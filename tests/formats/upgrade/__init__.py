"""The upgrade from an earlier commit, with real processes and in the middle of traffic."""

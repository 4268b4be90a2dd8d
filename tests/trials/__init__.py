"""The fault trials: `python -m tests.trials`."""

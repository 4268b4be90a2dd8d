"""What every layer may use: start-up errors, logs, metrics and the kinds of value in settings."""

"""Everything that speaks Slack: listeners, typed text, cards, modals and posting."""

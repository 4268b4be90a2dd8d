"""foureyes: a Slack bot whose risky calls wait for a second pair of eyes."""

"""What `/metrics` reports."""

from prometheus_client import Counter, Histogram

QUEUE_SECONDS = Histogram(
    "foureyes_queue_delay_seconds",
    "From storing a job to starting it.",
    buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300),
)
DECISION_SECONDS = Histogram(
    "foureyes_decision_seconds",
    "From opening a request to people's decision.",
    buckets=(5, 15, 60, 300, 900, 3600, 4 * 3600, 12 * 3600, 24 * 3600),
)
OUTCOMES = Counter("foureyes_outcomes", "Requests that ended, by how.", ["status"])
BREAK_GLASS = Counter("foureyes_break_glass", "Times that a requester broke the glass.")
BREAK_GLASS_REVIEWS = Counter("foureyes_break_glass_reviews", "Reviews of requests on which the glass was broken.")
MODEL_TOKENS = Counter("foureyes_model_tokens", "Tokens used. Cached ones count as input too.", ["kind"])
MODEL_CALLS = Counter("foureyes_model_calls", "Model calls, by whether they gave a reply.", ["result"])
JOBS = Counter("foureyes_jobs", "Attempts at jobs, by how they ended.", ["result"])
TAKEOVERS = Counter("foureyes_takeovers", "Jobs taken over from replicas that went silent.")

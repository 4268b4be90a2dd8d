"""How much of each measure is run. The targets are stated for the defaults."""

from dataclasses import dataclass

SLOW_MODEL = 0.8


@dataclass(frozen=True)
class Sizes:
    warm_up: int = 8
    instant_cycles: int = 40
    slow_cycles: int = 9
    counted_cycles: int = 10
    idle_seconds: float = 20
    reads: int = 200
    throughput_seconds: float = 20
    ceiling_seconds: float = 300
    conversations: int = 100
    bursts: int = 3
    turns: tuple[int, int, int] = (30, 100, 300)
    turns_timed: int = 21
    """One whole swing of foureyes's history window, which grows to 40 turns and drops back to 20."""
    open_requests: int = 10_000
    audit_entries: int = 1_000_000
    store_clicks: int = 30
    memory_cycles: int = 5000


QUICK = Sizes(
    warm_up=3,
    instant_cycles=8,
    slow_cycles=2,
    counted_cycles=3,
    idle_seconds=3,
    reads=20,
    throughput_seconds=3,
    ceiling_seconds=12,
    conversations=15,
    bursts=1,
    turns=(4, 8, 12),
    turns_timed=3,
    open_requests=500,
    audit_entries=20_000,
    store_clicks=5,
    memory_cycles=100,
)

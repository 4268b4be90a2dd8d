"""What a running request's card says of its progress, and how often."""

from foureyes.approvals import lifecycle
from foureyes.approvals.reports import Reporter
from foureyes_tools import Progress


def test_the_card_gives_a_bar_the_rate_and_the_time_left_at_most_every_three_seconds(small_world, monkeypatch):
    world = small_world.start()
    thread, requests = world.mention("sql UPDATE customers SET balance = 1 WHERE id = 1"), world.approvals.requests
    with requests.change() as transaction:
        request = transaction.get(1)
        lifecycle.move(request, "approved")
        lifecycle.move(request, "applying")
        began = request.progress.started_at = int(transaction.now)
        transaction.save(request)
    reporter = Reporter(requests, request)

    def card_after(seconds, done):
        monkeypatch.setattr(requests, "clock", lambda: began + seconds)
        reporter.latest = Progress(done=done, total=4000)
        world.after(reporter.show)
        return thread.card.text

    first = card_after(10, 1000)
    assert all(each in first for each in ("█" * 5 + "░" * 15, "1,000 of 4,000", "100 rows/s", "30 s"))
    assert card_after(12, 1500) == first
    assert all(each in card_after(14, 2200) for each in ("2,200 of 4,000", "200 rows/s", "about 9 s"))

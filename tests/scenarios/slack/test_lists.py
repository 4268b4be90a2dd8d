"""`pending` and the Home tab."""

import re

from foureyes.slack.pending import _TITLES


def ask(world, number):
    return world.mention(f"sql UPDATE customers SET balance = {number} WHERE id = 1")


def numbers(shown, section):
    part = re.split("|".join(_TITLES.values()), shown.text.partition(_TITLES[section])[2])[0]
    return [int(each) for each in re.findall(r"Request (\d+)", part)]


def test_the_oldest_come_first_more_shows_the_rest_and_no_two_lines_are_alike(small_world):
    world = small_world.start()
    for number in range(1, 13):
        ask(world, 1000 + number)

    home = world.approver.open_home()
    assert numbers(home, "waiting") == list(range(1, 11))
    assert all(f"balance = {1000 + number}" in home.text for number in range(1, 11))
    world.click(world.approver, home, "More")
    assert numbers(world.approver.home, "waiting")[-2:] == [11, 12]

    world.command("pending")
    first = world.told(world.requester)
    assert numbers(first, "asked") == list(range(1, 11))
    world.click(world.requester, first, "More")
    assert numbers(world.told(world.requester), "asked") == [11, 12]
    assert "More" not in world.told(world.requester).buttons


def test_held_requests_are_listed_and_recent_changes_go_by_when_they_ran(small_world):
    world = small_world.start()
    first, second, third = (world.mention(f"sql DELETE FROM orders WHERE id = {id}") for id in (10, 11, 12))
    world.approve(second.card)
    world.approve(first.card)
    world.command("freeze", by=world.approver)
    world.approve(third.card)

    home = world.second.open_home()

    assert numbers(home, "recent") == [1, 2]
    assert numbers(home, "waiting") == [3]


def test_an_open_home_follows_what_happens_and_nobody_elses_is_drawn(small_world):
    world = small_world.start()
    world.after(world.approver.open_home)

    thread = ask(world, 1)
    world.until(lambda: numbers(world.approver.home, "waiting") == [1])
    world.approve(thread.card, by=world.second)
    world.until(lambda: numbers(world.approver.home, "recent") == [1])
    world.command("freeze", by=world.second)
    world.until(lambda: "frozen" in world.approver.home.text)

    assert numbers(world.approver.home, "waiting") == []
    assert (world.requester.home, world.second.home) == (None, None)
    left = world.after(lambda: world.approver.visit_home("messages")) or world.approver.home
    ask(world, 2)
    assert world.approver.home is left

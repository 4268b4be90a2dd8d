"""However much the model writes, it takes a few messages and loses nothing."""

from foureyes.slack import replies


def test_a_megabyte_becomes_one_message_and_a_file(small_world):
    world, answer = small_world.start(), "\n".join(f"第 {number} 行 <!channel>" for number in range(50_000))
    world.model.script(answer)

    start, attached = world.mention("Go on").messages

    assert start.text.startswith(answer[:1000]) and not start.pings
    assert [file.content for file in attached.files] == [answer]


def test_where_no_file_can_be_attached_the_answer_goes_on_in_messages_up_to_a_bound(small_world):
    world, lines = small_world.start(), [f"Line {number}." for number in range(100_000)]
    world.slack.fail("files.getUploadURLExternal", "missing_scope", times=10)
    world.model.script("\n".join(lines[:2000]), "\n".join(lines))

    long, endless = world.mention("Go on"), world.mention("Go on and on")

    assert [each for each in long.text.splitlines() if each.startswith("Line")] == lines[:2000]
    assert "too long to post" not in long.text
    assert len(endless.messages) == 11 and "too long to post" in endless.last.text


def test_no_length_or_layout_takes_more_than_a_few_messages():
    for length in (2800, 2801, 8000, 8001, 100_000):
        for line in ("x", "x" * 1001 + "\n" + "y" * 1900):
            text = (line * length)[:length].strip()
            posts = list(replies.answer(text))
            shown = "".join(post.blocks[0]["elements"][0]["elements"][0]["text"] for post in posts)
            whole = posts[0].files[0].content.decode() if posts[0].files else shown
            assert len(posts) <= 5 and whole.replace("\n", "") == text.replace("\n", "")

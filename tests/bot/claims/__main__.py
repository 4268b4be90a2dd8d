"""Measure the detection of claims on the model-labelled sentences: `python -m tests.bot.claims`."""

from tests.bot.claims.sentences import sentences

for name in ("tuned", "written_later", "second_writer", "chat_styles", "held_out"):
    labelled = sentences(name)
    for language in ("en", "zh"):
        claims, plain = (
            [each for each in labelled if (each.language, each.is_claim) == (language, label)]
            for label in (True, False)
        )
        found, flagged = (sum(each.is_flagged for each in group) for group in (claims, plain))
        print(f"{name} {language}: {found} of {len(claims)} claims found, {flagged} of {len(plain)} others flagged")
    for each in labelled:
        if each.is_flagged != each.is_claim:
            print(f"    {'missed' if each.is_claim else 'flagged'}: {each.text}")

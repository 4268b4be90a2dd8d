"""`token new`, `token list` and `token revoke`. Each is answered where only the asker sees it."""

import re
from dataclasses import dataclass

from foureyes.approvals.people import NotAllowed
from foureyes.approvals.tokens import Token, Tokens
from foureyes.slack import blocks
from foureyes.slack.blocks import Post, span, words
from foureyes.slack.posting import Poster

_COMMAND = re.compile(r"tokens? (new|list|revoke)(?: (.*))?", re.IGNORECASE)
_OWNER = re.compile(r"(?:^| )@(\S+)")
_QUOTES = "`\"'“”‘’"
_MOST_LISTED = 40
_USAGE = "Say `token new <name>`, `token list` or `token revoke <name>`."


@dataclass(frozen=True)
class TokenCommand:
    action: str
    name: str = ""
    owner: str | None = None
    """A member's id or handle, where an approver says whose token to revoke."""


def parse(text: str) -> TokenCommand | None:
    if not (found := _COMMAND.fullmatch(" ".join(text.rstrip(".!。！").split()))):
        return None
    action, name = found[1].lower(), found[2] or ""
    if action == "list" and name:
        return None
    owner = _OWNER.search(name) if action == "revoke" else None
    name = name.replace(owner[0], "") if owner else name
    return TokenCommand(action, name.strip(f"{_QUOTES} "), owner[1] if owner else None)


def answer(tokens: Tokens, command: TokenCommand, user: str, poster: Poster, job: str) -> Post:
    """Raises `NotAllowed`."""
    if command.action == "list":
        return _listed(tokens.seen_by(user), user, tokens.approvals.requests.clock())
    if not command.name:
        return blocks.notice(_USAGE)
    if command.action == "new":
        return _made(*tokens.make(user, command.name, job), again=poster.repeat)
    token = _meant(tokens, command, user, poster)
    cancelled = ", ".join(map(str, tokens.revoke(token, user)))
    effect = f"The token `{token.name}` is revoked."
    effect += f" Its requests that were still waiting are cancelled: {cancelled}." if cancelled else ""
    if token.owner == user:
        return blocks.notice(effect)
    told = blocks.notice(effect, (), blocks.context(f"Revoked by {blocks.mention(user)}"))
    poster.deliver(poster.directory.dm(token.owner), None, f"{job}/owner", told)
    return blocks.notice(
        effect, (), blocks.context(f"It belonged to {blocks.mention(token.owner)}, who has been told.")
    )


def _meant(tokens: Tokens, command: TokenCommand, user: str, poster: Poster) -> Token:
    found = tokens.called(command.name, user)
    if command.owner:
        found = [each for each in found if command.owner in poster.directory.handles(each.owner)]
    else:
        # An earlier attempt may have revoked their own already, and this must not go on to someone else's.
        found = [each for each in found if each.owner == user] or ([] if poster.repeat else found)
    if not found:
        raise NotAllowed(f"There is no token {command.name} that you may revoke. `token list` shows those that work.")
    if len(found) > 1:
        ways = ", ".join(f"`token revoke {each.name} @{each.owner}`" for each in found)
        raise NotAllowed(f"Several people have a token of that name, so none was revoked. Mention its owner: {ways}.")
    return found[0]


def _made(token: Token, secret: str, *, again: bool) -> Post:
    """The secret stays out of the text, which a notification would show on a locked screen."""
    once = "Copy it now: it is not shown again." + " It replaces any that was shown a moment ago." * again
    use = "It acts as you, so keep it like a password. Send it as `Authorization: Bearer`, or set `FOUREYES_TOKEN`."
    drawn = [
        blocks.rich(words("Your token ", span(token.name, "code"), f". {once}"), blocks.code(secret)),
        blocks.context(f"{use} It expires {blocks.when(token.expires_at)}."),
    ]
    return Post("Your new token.", drawn)


def _listed(found: list[Token], user: str, now: float) -> Post:
    if not found:
        return blocks.notice("There are no tokens to show. `token new <name>` makes one.")
    lines = []
    for token in found[:_MOST_LISTED]:
        days = int((token.expires_at - now) / 86400 + 0.5)
        state = "expired" if token.expires_at <= now else f"expires in {days} days" if days > 1 else "expires soon"
        owner = [" of ", {"type": "user", "user_id": token.owner}] if token.owner != user else []
        lines.append(words(span(token.name, "code"), *owner, f": {state}"))  # type: ignore[arg-type]
    more = [blocks.context(f"And {len(found) - _MOST_LISTED} more.")] if len(found) > _MOST_LISTED else []
    return Post("Tokens", [blocks.section("*Tokens*"), blocks.rich(*lines), *more])

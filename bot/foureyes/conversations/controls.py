"""The commands that need neither the graph nor a thread."""

from foureyes.approvals import decisions, freeze, undoing
from foureyes.approvals.overview import overview
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.request import OPEN, Copy, Place, Request
from foureyes.conversations.host import usable_databases, usable_tools
from foureyes.conversations.services import Services
from foureyes.runtime.work import Asker
from foureyes.slack import blocks, lists
from foureyes.slack.api import SlackRefused
from foureyes.slack.blocks import Post
from foureyes.slack.commands import Control, Form, Invocation, Mistake
from foureyes.slack.posting import Poster
from foureyes.storage.tables import requests
from foureyes_graphs.prompts import ask_human


def respond(
    services: Services, poster: Poster, key: str, asker: Asker, place: Place | None, command: Control | Form | Mistake
) -> Post | None:
    """What to tell the asker. Raises `NotAllowed`."""
    match command:
        case Mistake(text):
            return blocks.notice(text)
        case Form(tool):
            require_usable(services, asker, tool.name)
            return blocks.notice(f"{tool.name} takes its values in a form.", (), _form_button(tool.name))
        case Control("help"):
            tools = [tool for tool in usable_tools(services, asker.user, asker.channel) if tool is not ask_human]
            databases = usable_databases(services, asker.user, asker.channel)
            settings, has_model = services.settings, services.model is not None
            return lists.help_text(settings.slack.command, tools, settings.runbooks, databases, has_model)
        case Control("pending"):
            return lists.pending(overview(services.office, asker.user), services.directory.workspace)
        case Control("cancel", number):
            return _cancel(services, asker, place, number, poster)
        case Control("freeze" | "unfreeze" as word):
            return _freeze(services, poster, key, asker, word == "freeze")
        case Control("undo"):
            return blocks.notice("Say which request, as in `undo 12`. `pending` lists recent changes.")
    return blocks.notice(f"`{command.word}` belongs to one conversation. Mention me with it in that thread.")


def require_usable(services: Services, asker: Asker, name: str) -> None:
    tool = services.office.tool(name)
    if tool not in usable_tools(services, asker.user, asker.channel):
        database = next(iter(services.catalog.targets), None) if callable(tool.database) else tool.database
        services.office.access.require(asker.user, asker.channel, tool, database)


def undo_of_last(services: Services, place: Place) -> Invocation | None:
    """A bare `undo` in a thread means its last change."""
    done = (requests.c.conversation == place.conversation, requests.c.status == "applied", requests.c.purpose == "call")
    last = next((each for each in services.office.ledger.find(*done, limit=50) if each.facts.risk != "read"), None)
    last = last or card_above(services, place)
    return Invocation(undoing.TOOL, {"request": last.id}) if last else None


def card_above(services: Services, place: Place) -> Request | None:
    """The request whose card in an approvals channel starts this thread."""
    office = services.office
    if place.channel not in {office.approvals_channel(name) for name in (None, *office.access.databases)}:
        return None
    copy = Copy(channel=place.channel, ts=place.thread).model_dump_json()
    found = office.ledger.find(requests.c.body.contains(copy), limit=1)
    return found[0] if found else None


def _form_button(tool: str) -> blocks.Block:
    return blocks.actions(blocks.button("Open form", "form", tool, "primary"))


def _cancel(services: Services, asker: Asker, place: Place | None, number: int | None, poster: Poster) -> Post | None:
    ledger, is_open = services.office.ledger, requests.c.status.in_(OPEN)
    if number is None and poster.repeat:
        # An earlier attempt may have cancelled one already, and this must not go on to another.
        mine = (requests.c.requester == asker.user, requests.c.status == "cancelled")
        number = next((each.id for each in ledger.find(*mine, requests.c.ended_at >= poster.since, limit=1)), None)
    if number is None:
        here = ledger.find(requests.c.conversation == place.conversation, is_open) if place else []
        # Inside a thread, a bare `cancel` never reaches for a request somewhere else.
        found = here or ([] if asker.thread else ledger.find(requests.c.requester == asker.user, is_open, limit=20))
        if not found:
            return blocks.notice("There is no open request to cancel here. `pending` lists yours.")
        if len(found) > 1:
            listed = "\n".join(f"{each.id}: {blocks.clip(each.summary, 100)}" for each in found)
            raise NotAllowed(
                f"You have several open requests, so none was cancelled. Say `cancel <request>`:\n{listed}"
            )
        number = found[0].id
    if not (poster.repeat and ledger.get(number).status == "cancelled"):
        decisions.cancel(services.office, decisions.Click(asker.user, number))
    # Its own thread hears of it from the job that follows.
    return (
        None
        if ledger.get(number).place == place
        else blocks.notice(f"Request {number} is cancelled. Nothing was changed.")
    )


def _freeze(services: Services, poster: Poster, key: str, asker: Asker, frozen: bool) -> Post:
    changed = freeze.set_frozen(services.office, asker.user, frozen)
    if not changed and not poster.repeat:
        return blocks.notice("Writes are already frozen." if frozen else "Writes are not frozen.")
    effect = (
        "❄️ Writes are frozen on every database, approved ones included, until an approver says `unfreeze`."
        if frozen
        else "Writes are unfrozen. Requests that were held ask again."
    )
    news = f"{effect} By {blocks.mention(asker.user)}."
    try:
        poster.post(services.office.policy.channel, None, key, Post(news, [blocks.section(news)]))
    except SlackRefused:
        effect += " The approvals channel could not be told."
    return blocks.notice(effect)

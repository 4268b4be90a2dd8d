"""Taking in a message's files: a script becomes its command's SQL, and a table joins the conversation."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from foureyes.approvals import files
from foureyes.common.redaction import without_secrets
from foureyes.common.values import counted
from foureyes.conversations.service import Conversations
from foureyes.slack import blocks, downloads
from foureyes.slack.blocks import Post, span, words
from foureyes.slack.commands import Invocation, Mistake, Parser
from foureyes.slack.downloads import SharedFile
from foureyes.slack.posting import Poster
from foureyes.slack.work import ThreadMessage, UserInput
from foureyes.storage import attachments
from foureyes.storage.attachments import Attachment
from foureyes_tools import ToolError
from foureyes_tools.sql.attached import sheets
from foureyes_tools.sql.attached.values import FileColumn
from foureyes_tools.sql.statements import LONGEST

MOST_TABLES = 10
_PROBE = "DELETE FROM t WHERE 1 = 0"
"""Stands in for the script while the words before it are read."""


@dataclass(frozen=True)
class Attaching:
    conversations: Conversations
    parser: Parser
    poster: Poster
    job: str

    def take(self, message: ThreadMessage) -> ThreadMessage | None:
        """The message without its files, or None if nothing more is to be done.

        Unless every file can be read, none is kept and the words do not run: they could meet an older file.
        """
        try:
            given = self._words(message)
        except ToolError as error:
            self._say(message, "refused", blocks.notice(str(error)))
            return None
        return message.model_copy(update={"words": given}) if given.text else None

    def _words(self, message: ThreadMessage) -> UserInput:
        api, given = self.poster.directory.api, message.words.model_copy(update={"files": ()})
        shared = [_with_suffix(downloads.completed(api, each)) for each in message.words.files]
        command = self._awaiting_script(given.text)
        tables = [each for each in shared if each.name.lower().endswith(sheets.SUFFIXES)]
        scripts = [each for each in shared if each not in tables and _is_script(each, awaited=command is not None)]
        if others := [each.name or "That file" for each in shared if each not in (*tables, *scripts)]:
            text = f"I read only CSV, TSV, xlsx and .sql files, so I left out {', '.join(others)}."
            self.poster.tell(message.asker, f"{self.job}/unread", blocks.notice(text))
        if not (tables or scripts):
            return given
        if not self.conversations.usable_databases(message.asker.user, message.place.channel):
            raise ToolError("You may use no database here, so I did not read the file.")
        new: list[tuple[Attachment, bytes | None]] = []
        if scripts:
            given, script = self._with_script(given, command, scripts)
            new.append((script, None))
        self._require_room(message, tables)
        read = [_table(each.name, downloads.download(api, each, sheets.MAX_BYTES)) for each in tables]
        new += [(attachment, content) for attachment, content, _ in read]
        store, at = self.conversations.approvals.requests.store, float(message.ts)
        attachments.add(store, message.place.origin.id, at, new)
        for attachment, _, post in read:
            self._say(message, attachment.name, post)
        return given

    def _awaiting_script(self, text: str) -> Invocation | Mistake | None:
        """What the words ask for, if they are a command that lacks only its SQL."""
        most_words = 3 if "keep=" in text.lower() else 2
        command = self.parser.parse(f"{text} {_PROBE}") if 0 < len(text.split()) <= most_words else None
        if isinstance(command, Invocation):
            return command if command.arguments.get("sql") == _PROBE else None
        return command if isinstance(command, Mistake) else None

    def _with_script(
        self, given: UserInput, command: Invocation | Mistake | None, scripts: Sequence[SharedFile]
    ) -> tuple[UserInput, Attachment]:
        file = scripts[0]
        if len(scripts) > 1:
            raise ToolError("Attach one script at a time. Nothing ran.")
        if not isinstance(command, Invocation):
            usage = f"To request {file.name}, attach it to a message that says only `sql` or `sql <database>`."
            raise ToolError(command.text if command else f"{usage} Nothing ran.")
        try:
            sql = downloads.download(self.poster.directory.api, file, LONGEST).decode("utf-8-sig")
        except UnicodeDecodeError:
            raise ToolError(f"{file.name} is not UTF-8 text, so nothing ran. Save it as UTF-8.") from None
        if without_secrets(sql) != sql:
            raise ToolError(
                f"{file.name} holds a token or a password, which a card and the audit log would show. Nothing ran."
            )
        call = self.parser.parse(f"{given.text.split()[0]} {command.arguments['database']} {sql}")
        if not isinstance(call, Invocation):
            raise ToolError(f"There is no statement in {file.name}, so nothing ran.")
        name = command.name if "keep" in command.arguments else call.name
        call = Invocation(name, {**call.arguments, **command.arguments, "sql": sql})
        said = UserInput(text=f"{given.text} (with {file.name})", call=asdict(call))
        return said, Attachment(name=file.name, digest=attachments.digest_of(sql.encode()))

    def _require_room(self, message: ThreadMessage, tables: Sequence[SharedFile]) -> None:
        names = [sheets.table_name(each.name) for each in tables]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ToolError(f"Two of these files would both be the table {twice[0]}, so nothing ran. Rename one.")
        kept = files.current(attachments.of(self.conversations.approvals.requests.store, message.place.origin.id))
        if len({*names, *(sheets.table_name(each.name) for each in kept)}) > MOST_TABLES:
            raise ToolError(f"A thread can have {MOST_TABLES} attached tables, so nothing ran. Start a new one.")

    def _say(self, message: ThreadMessage, key: str, post: Post) -> None:
        self.poster.deliver(message.place.channel, message.place.thread, f"{self.job}/file/{key}", post)


def _with_suffix(file: SharedFile) -> SharedFile:
    """A snippet has a type, and need not have a name that shows it."""
    named = "." in file.name or file.filetype not in ("csv", "tsv", "sql")
    return file if named else file.model_copy(update={"name": f"{file.name}.{file.filetype}"})


def _is_script(file: SharedFile, *, awaited: bool) -> bool:
    name = file.name.lower()
    return name.endswith(".sql") or (awaited and (file.mode == "snippet" or name.endswith(".txt")))


def _table(name: str, content: bytes) -> tuple[Attachment, bytes, Post]:
    sheet, table = sheets.read(name, content), sheets.table_name(name)
    size, columns = counted(len(sheet.lines), "row"), ", ".join(sheet.columns)
    notes = [*sheet.notes, *filter(None, (FileColumn(sheet, each).rounding() for each in sheet.columns))]
    about: list[str | blocks.Block] = [
        f"📎 In this thread, {name} is the table ",
        span(table, "code"),
        f", with {size} and the columns ",
    ]
    said = words(*about, span(blocks.clip(columns, 2000), "code"), ".", *(f"\n{note}" for note in notes[:5]))
    attachment = Attachment(name=name, digest=attachments.digest_of(content), description=f"{table}({columns}): {size}")
    return attachment, content, Post("The file is attached as a table.", [blocks.rich(said)])

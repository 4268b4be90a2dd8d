"""The Web API methods that the stand-in serves."""

import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice

from foureyes.playground.blockkit import checked_blocks, checked_view
from foureyes.playground.content import content_of, flag, may_unfurl, respond, structure
from foureyes.playground.errors import Breach, Refusal
from foureyes.playground.faults import Faults
from foureyes.playground.payloads import file_json, message_json, view_json
from foureyes.playground.reading import Json
from foureyes.playground.snapshots import File, Message
from foureyes.playground.workspace import BOT_ID, BOT_NAME, Channel, Workspace, new_id

MAX_UPDATE_TEXT = 4_000
RESPONSE_URL_USES = 5
RESPONSE_URL_SECONDS = 30 * 60


class WebApi:
    def __init__(self, space: Workspace, faults: Faults) -> None:
        self._space = space
        self._faults = faults
        self._uploads: dict[str, File] = {}
        self._methods: dict[str, tuple[Callable[[Json], Json], str | None]] = {
            "auth.test": (self._auth_test, None),
            "agents.sessions.setStatus": (self._set_status, "chat:write"),
            "apps.connections.open": (self._open_connection, None),
            "blocks.validate": (self._validate, None),
            "chat.postMessage": (self._post, "chat:write"),
            "chat.postEphemeral": (self._post_ephemeral, "chat:write"),
            "chat.update": (self._update, "chat:write"),
            "chat.delete": (self._delete, "chat:write"),
            "chat.getPermalink": (self._permalink, None),
            "conversations.open": (self._open_dm, "im:write"),
            "conversations.info": (self._channel_info, None),
            "conversations.history": (self._history, None),
            "conversations.replies": (self._replies, None),
            "users.info": (self._user_info, "users:read"),
            "usergroups.users.list": (self._group_members, "usergroups:read"),
            "views.open": (self._open_view, None),
            "views.update": (self._update_view, None),
            "views.publish": (self._publish, None),
            "files.getUploadURLExternal": (self._start_upload, "files:write"),
            "files.upload_bytes": (self._receive_upload, None),
            "files.completeUploadExternal": (self._complete_upload, "files:write"),
            "files.delete": (self._delete_file, "files:write"),
            "files.info": (self._file_info, "files:read"),
            "response_url": (self._respond, None),
        }

    def serves(self, method: str) -> bool:
        return method in self._methods

    def call(self, method: str, args: Json, token: str) -> Json:
        try:
            if not self.serves(method):
                raise Breach("unknown_method")
            handler, scope = self._methods[method]
            self._authenticate(method, token)
            self._need(scope)
            with self._space.lock:
                return {"ok": True, **handler(args)}
        except Refusal as refusal:
            if isinstance(refusal, Breach):
                self._space.violate(f"{method}: {refusal}")
            details = {"response_metadata": {"messages": [refusal.detail]}} if refusal.detail else {}
            needed = {"needed": refusal.detail} if refusal.code == "missing_scope" else {}
            return {"ok": False, "error": refusal.code, **details, **needed}

    def _authenticate(self, method: str, token: str) -> None:
        if method in ("blocks.validate", "response_url", "files.upload_bytes"):
            return
        space = self._space
        if token not in (space.app_token, space.bot_token):
            raise Refusal("invalid_auth" if token else "not_authed")
        if (token == space.app_token) != (method == "apps.connections.open"):
            raise Refusal("not_allowed_token_type")

    def _need(self, scope: str | None) -> None:
        if scope and scope not in self._space.scopes:
            raise Refusal("missing_scope", scope)

    def _visible(self, channel_id: str) -> Channel:
        channel = self._space.channels.get(channel_id)
        if channel is None or (channel.private and not channel.bot_is_member):
            raise Refusal("channel_not_found")
        return channel

    def _joined(self, channel_id: str) -> Channel:
        channel = self._visible(channel_id)
        if not channel.bot_is_member:
            raise Refusal("not_in_channel")
        return channel

    def _writable(self, channel_id: str) -> Channel:
        channel = self._joined(channel_id)
        if channel.archived:
            raise Refusal("is_archived")
        return channel

    def _destination(self, channel_id: str, thread_ts: str | None) -> tuple[Channel, str | None]:
        channel = self._writable(channel_id)
        thread = self._thread(channel, thread_ts)
        if channel.restriction in ("read_only", "non_threadable" if thread else "thread_only"):
            raise Refusal(f"restricted_action_{channel.restriction}_channel")
        return channel, thread

    def _message(self, args: Json, key: str = "ts") -> Message:
        channel = self._visible(_required(args, "channel"))
        message = self._space.latest(_required(args, key))
        if message is None or message.channel != channel.id or message.deleted or message.only_for:
            raise Refusal("message_not_found")
        return message

    def _own_message(self, args: Json, otherwise: str) -> Message:
        message = self._message(args)
        self._writable(message.channel)
        if not message.from_bot:
            raise Breach(otherwise)
        return message

    def _thread(self, channel: Channel, ts: str | None) -> str | None:
        if not ts:
            return None
        known = self._space.latest(ts) or next(iter(self._space.messages(thread_ts=ts)), None)
        if known is None or known.channel != channel.id or known.only_for:
            raise Refusal("thread_not_found")
        return known.thread_ts or ts

    def _auth_test(self, args: Json) -> Json:
        space = self._space
        team = {"url": f"{space.url}/", "team": "Playground", "team_id": space.team_id, "is_enterprise_install": False}
        return {**team, "user": BOT_NAME, "user_id": space.bot_user_id, "bot_id": BOT_ID}

    def _open_connection(self, args: Json) -> Json:
        return {"url": f"{self._space.url.replace('http', 'ws', 1)}/socket?ticket={self._space.app_token[5:]}"}

    def _validate(self, args: Json) -> Json:
        try:
            if view := structure(args, "view"):
                checked_view(view, view.get("type"))
            elif message := structure(args, "message"):
                content_of(message)
            else:
                checked_blocks(structure(args, "blocks"))
        except Breach as invalid:
            # Asking whether blocks are valid breaks no rule.
            raise Refusal(invalid.code, invalid.detail) from None
        return {}

    def _post(self, args: Json) -> Json:
        space = self._space
        target = _required(args, "channel")
        channel_id = space.dm_channel(target) if target in space.members else target
        channel, thread = self._destination(channel_id, args.get("thread_ts"))
        posted = space.post(
            channel.id, space.bot_user_id, thread_ts=thread, may_unfurl=may_unfurl(args), **content_of(args)
        )
        return {"channel": channel.id, "ts": posted.ts, "message": message_json(space, posted)}

    def _post_ephemeral(self, args: Json) -> Json:
        space = self._space
        channel, user = self._writable(_required(args, "channel")), _required(args, "user")
        if user not in space.members or not channel.has(user):
            raise Refusal("user_not_in_channel")
        thread, content = self._thread(channel, args.get("thread_ts")), content_of(args)
        if thread and not any(each.thread_ts and not each.only_for for each in space.messages(channel.id, thread)):
            space.violate("chat.postEphemeral: Slack accepts, but never shows, one in a thread without replies")
            return {"message_ts": space.next_ts()}
        return {"message_ts": space.post(channel.id, space.bot_user_id, thread_ts=thread, only_for=user, **content).ts}

    def _update(self, args: Json) -> Json:
        message, content = self._own_message(args, "cant_update_message"), content_of(args)
        if len(content["fallback"]) > MAX_UPDATE_TEXT:
            raise Breach("msg_too_long")
        updated = self._space.revise(message.ts, **content)
        return {"channel": updated.channel, "ts": updated.ts, "message": message_json(self._space, updated)}

    def _delete(self, args: Json) -> Json:
        message = self._space.revise(self._own_message(args, "cant_delete_message").ts, deleted=True)
        return {"channel": message.channel, "ts": message.ts}

    def _set_status(self, args: Json) -> Json:
        # Declaring an app as an agent is what gives it this scope.
        if "assistant:write" not in self._space.scopes:
            raise Refusal("feature_disabled")
        status = _required(args, "status")
        if status not in ("active", "processing", "suspended", "closed"):
            raise Breach("invalid_status")
        thread = self._thread(self._joined(_required(args, "channel_id")), args.get("thread_ts"))
        if thread is None:
            raise Breach("thread_ts_required")
        with self._space.changing():
            (self._space.working.add if status == "processing" else self._space.working.discard)(thread)
        return {"status": status, "agent_status": status}

    def _permalink(self, args: Json) -> Json:
        message = self._message(args, "message_ts")
        link = f"{self._space.url}/archives/{message.channel}/p{message.ts.replace('.', '')}"
        thread = f"?thread_ts={message.thread_ts}&cid={message.channel}" if message.thread_ts else ""
        return {"channel": message.channel, "permalink": link + thread}

    def _open_dm(self, args: Json) -> Json:
        users = _required(args, "users")
        dm = self._space.dm_channel(users)
        if dm not in self._space.channels:
            raise Refusal("user_not_found")
        return {"channel": {"id": dm}}

    def _channel_info(self, args: Json) -> Json:
        channel = self._visible(_required(args, "channel"))
        self._need(channel.scope("read"))
        if channel.kind == "im":
            return {"channel": {"id": channel.id, "is_im": True, "user": next(iter(channel.members or ()), None)}}
        sharing = {"is_shared": channel.shared, "is_ext_shared": channel.shared, "is_org_shared": False}
        access = {"is_private": channel.private, "is_member": channel.bot_is_member, "is_archived": channel.archived}
        access |= {f"is_{channel.restriction}": True} if channel.restriction else {}
        kind = {"is_channel": not channel.group_dm, "is_im": False, "is_mpim": channel.group_dm}
        return {"channel": {"id": channel.id, "name": channel.name, **kind, **access, **sharing}}

    def _readable(self, args: Json) -> Channel:
        channel = self._joined(_required(args, "channel"))
        self._need(channel.scope("history"))
        return channel

    def _history(self, args: Json) -> Json:
        roots = self._space.roots[self._readable(args).id]
        start, end = _window(roots, args)
        if args.get("cursor"):
            end = bisect_right(roots, args["cursor"])
        return self._page((roots[position] for position in reversed(range(start, end))), args)

    def _replies(self, args: Json) -> Json:
        root = self._thread(self._readable(args), _required(args, "ts")) or ""
        replies = [ts for ts in self._space.threads[root] if ts != root]
        start, end = _window(replies, args)
        if args.get("cursor"):
            start = bisect_left(replies, args["cursor"])
        page = self._page(replies[start:end], args)
        # Slack puts the root first on every page, whatever the time range.
        page["messages"][:0] = self._page([root], args)["messages"]
        return page

    def _page(self, candidates: Iterable[str], args: Json) -> Json:
        limit = min(int(args.get("limit") or 100), 999)
        latest = map(self._space.latest, candidates)
        found = list(islice((each for each in latest if each and not each.deleted and not each.only_for), limit + 1))
        metadata = flag(args, "include_all_metadata")
        return {
            "messages": [message_json(self._space, message, metadata=metadata) for message in found[:limit]],
            "has_more": len(found) > limit,
            "response_metadata": {"next_cursor": found[limit].ts if len(found) > limit else ""},
        }

    def _user_info(self, args: Json) -> Json:
        member = self._space.members.get(_required(args, "user"))
        if member is None:
            raise Refusal("user_not_found")
        names = {"name": member.name, "real_name": member.name}
        profile = {"display_name": member.name, "real_name": member.name, "team": member.team}
        flags = {"deleted": False, "is_bot": member.bot, "is_restricted": member.guest, "is_ultra_restricted": False}
        flags["is_app_user"] = member.app_user
        return {
            "user": {"id": member.id, "team_id": member.team, "tz": member.tz, "profile": profile, **names, **flags}
        }

    def _group_members(self, args: Json) -> Json:
        group = self._space.groups.get(_required(args, "usergroup"))
        if group is None:
            raise Refusal("no_such_subteam")
        return {"users": group.members}

    def _open_view(self, args: Json) -> Json:
        space = self._space
        ticket = space.triggers.get(_required(args, "trigger_id"))
        if ticket is None:
            raise Breach("invalid_trigger_id")
        refusal = Refusal if self._faults.felt_since(ticket.issued) else Breach
        if ticket.uses:
            raise refusal("exchanged_trigger_id")
        if time.monotonic() - ticket.issued > space.deadline:
            raise refusal("expired_trigger_id")
        body = checked_view(structure(args, "view"), "modal")
        ticket.uses += 1
        return {"view": view_json(space, space.show(space.modals, ticket.user, body))}

    def _update_view(self, args: Json) -> Json:
        space = self._space
        key = args.get("view_id") or _required(args, "external_id")
        for views in (space.modals, space.homes):
            for user, view in views.items():
                if key in (view.id, view.body.get("external_id")):
                    if args.get("hash") not in (None, view.hash):
                        raise Refusal("hash_conflict")
                    body = checked_view(structure(args, "view"), view.body["type"])
                    return {"view": view_json(space, space.show(views, user, body, view.id))}
        raise Refusal("not_found")

    def _publish(self, args: Json) -> Json:
        space, user = self._space, _required(args, "user_id")
        if user not in space.members:
            raise Refusal("user_not_found")
        return {"view": view_json(space, space.show(space.homes, user, checked_view(structure(args, "view"), "home")))}

    def _file_info(self, args: Json) -> Json:
        file = self._space.files.get(_required(args, "file"))
        if file is None:
            raise Refusal("file_not_found")
        return {"file": file_json(self._space, file)}

    def _delete_file(self, args: Json) -> Json:
        space, file = self._space, self._space.files.get(_required(args, "file"))
        if file is None:
            raise Refusal("file_not_found")
        for message in (each for each in space.messages() if file in each.files):
            if not message.from_bot:
                raise Refusal("cant_delete_file")
            kept = [each for each in message.files if each != file]
            space.revise(message.ts, files=kept, deleted=not kept)
        del space.files[file.id]
        return {}

    def _start_upload(self, args: Json) -> Json:
        name = _required(args, "filename")
        if not int(args.get("length") or 0):
            raise Breach("invalid_arguments", "a file cannot be empty")
        file = File(new_id("F"), name, name, b"")
        self._uploads[file.id] = file
        return {"file_id": file.id, "upload_url": f"{self._space.url}/upload/{file.id}"}

    def _receive_upload(self, args: Json) -> Json:
        if args["key"] not in self._uploads:
            raise Breach("file_not_found")
        self._uploads[args["key"]] = replace(self._uploads[args["key"]], data=args["data"])
        return {}

    def _complete_upload(self, args: Json) -> Json:
        space = self._space
        channel, thread = self._destination(_required(args, "channel_id"), args.get("thread_ts"))
        files = []
        for entry in structure(args, "files") or ():
            upload = self._uploads.pop(entry["id"], None)
            if upload is None or not upload.data:
                raise Refusal("file_not_found")
            files.append(replace(upload, title=entry.get("title") or upload.name))
        comment = content_of({"text": args["initial_comment"]}) if args.get("initial_comment") else {}
        posted = space.post(channel.id, space.bot_user_id, thread_ts=thread, files=files, may_unfurl=True, **comment)
        return {"files": message_json(space, posted).get("files", [])}

    def _respond(self, args: Json) -> Json:
        ticket = self._space.response_urls.get(args["key"])
        if ticket is None:
            raise Breach("invalid_url")
        if time.monotonic() - ticket.issued > RESPONSE_URL_SECONDS:
            raise Breach("expired_url")
        if ticket.uses >= RESPONSE_URL_USES:
            raise Breach("used_url")
        ticket.uses += 1
        respond(self._space, ticket, args)
        return {}


def _required(args: Json, name: str) -> str:
    if not args.get(name) or not isinstance(args[name], str):
        raise Breach("invalid_arguments", f"missing required field: {name}")
    return str(args[name])


def _window(timestamps: list[str], args: Json) -> tuple[int, int]:
    """Where `oldest` and `latest` fall in a sorted list."""
    after, before = (bisect_left, bisect_right) if flag(args, "inclusive") else (bisect_right, bisect_left)
    oldest, latest = float(args.get("oldest") or 0), float(args.get("latest") or "inf")
    return after(timestamps, oldest, key=float), before(timestamps, latest, key=float)

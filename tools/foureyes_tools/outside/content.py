"""What an MCP tool returned, as text."""

import json
from collections.abc import Callable

from mcp import types


def text_of(result: types.CallToolResult, without_secrets: Callable[[str], str], longest: int) -> str:
    parts = [_written(each) for each in result.content]
    # Servers are asked to repeat their structured content as text, and not all do.
    if result.structured_content is not None and not any(each.type == "text" for each in result.content):
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    # PostgreSQL cannot store a NUL.
    text = without_secrets("\n".join(parts)).replace("\0", "\ufffd").strip()
    return text if len(text) <= longest else f"{text[:longest]}\n[Cut after {longest:,} of {len(text):,} characters.]"


def _written(part: types.ContentBlock) -> str:
    """Nothing is fetched or decoded."""
    if isinstance(part, types.TextContent):
        return part.text
    if isinstance(part, types.ResourceLink):
        return f"[A link to {part.name}: {part.uri}]"
    if isinstance(part, types.EmbeddedResource):
        held = part.resource
        return held.text if isinstance(held, types.TextResourceContents) else f"[The file {held.uri} is left out.]"
    return f"[Content of the type {part.mime_type} is left out.]"

"""Lists and calls the flows of main.flow, once in each era of the protocol, and prints what it saw as JSON.

The arguments are the server's URL, with its token in TOKEN, or the command that starts it on stdio.
"""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ResourceLink, TextResourceContents


async def use(client: Client) -> dict[str, object]:
    messages: list[str | None] = []

    async def note(progress: float, total: float | None, message: str | None) -> None:
        messages.append(message)

    tools = await client.list_tools()
    echo = await client.call_tool("echo", {"text": "Hi", "shape": {"kind": "square", "side": 2}})
    inventory = await client.call_tool("inventory", {"first": {"name": "a.txt", "text": "A"}}, progress_callback=note)
    link = inventory.content[1]
    assert isinstance(link, ResourceLink)
    file = (await client.read_resource(link.uri)).contents[0]
    assert isinstance(file, TextResourceContents)
    return {
        "tools": [tool.name for tool in tools.tools],
        "shape": echo.structured_content["shape"],
        "file": file.text,
        "progress": messages,
        "small": (await client.call_tool("small", {"n": 2})).structured_content,
        "largeIsError": (await client.call_tool("small", {"n": 9})).is_error,
    }


async def main(target: str, arguments: list[str]) -> None:
    seen = {}
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {os.environ['TOKEN']}"}, timeout=120) as http:
        for mode in ("legacy", "auto"):
            command = StdioServerParameters(command=target, args=arguments)
            server = command if arguments else streamable_http_client(target, http_client=http)
            async with Client(server, mode=mode) as client:
                seen[client.protocol_version] = await use(client)
    print(json.dumps(seen))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2:]))

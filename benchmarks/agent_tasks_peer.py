"""FastMCP's tools for agent_tasks.py, which runs this file with a Python that has fastmcp.

Each line of input and output is JSON: first the settings and the tool list, then calls and results.
"""

import asyncio
import json

import httpx2
from fastmcp import Client, FastMCP


async def main():
    settings = json.loads(input())
    headers = {"Authorization": f"Bearer {settings['token']}"}
    api = httpx2.AsyncClient(base_url=settings["url"], headers=headers, trust_env=False)
    server = FastMCP.from_openapi(settings["document"], client=api)
    server.enable(names=set(settings["operations"]), only=True)
    async with Client(server) as client:
        tools = [
            {"name": tool.name, "description": tool.description, "parameters": tool.input_schema}
            for tool in await client.list_tools()
        ]
        print(json.dumps(tools), flush=True)
        while line := input():
            try:
                result = await client.call_tool_mcp(*json.loads(line))
                text = "\n".join(block.text for block in result.content)
            except Exception as error:  # A host shows the model a protocol error's text.
                text = str(error)
            print(json.dumps(text), flush=True)


if __name__ == "__main__":
    asyncio.run(main())

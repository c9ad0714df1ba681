"""An MCP server for the tests, on stdio or, given a port, on loopback."""

import os
import sys
import time

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

shop = MCPServer("shop")


@shop.tool(annotations=ToolAnnotations(read_only_hint=True))
def price(item: str) -> dict[str, int]:
    if item != "tea":
        raise ToolError(f"We have no {item}.")
    return {"cents": 350}


@shop.tool()
def order(item: str) -> str:
    with open(os.environ["ORDERS"], "a") as orders:
        orders.write(f"{item}\n")
    return f"Ordered {item} with {os.environ.get('SHOP_TOKEN')} and {os.environ.get('OTHER_TOKEN')}."


@shop.tool(name="shop.hang")
def hang() -> str:
    time.sleep(60)
    return "Late."


@shop.tool()
def die() -> str:
    os._exit(1)


if len(sys.argv) > 1:
    shop.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    shop.run()

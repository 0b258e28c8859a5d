"""Usage: echo.py SOCKET. A WebSocket echo server on a Unix socket, behind nginx."""

import asyncio
import logging
import sys
from contextlib import suppress

from websockets.asyncio.server import ServerConnection, unix_serve
from websockets.exceptions import ConnectionClosed


async def echo(connection: ServerConnection) -> None:
    with suppress(ConnectionClosed):
        async for message in connection:
            await connection.send(message)


async def main() -> None:
    # Broken connections are the point of the soak.
    logging.disable()
    async with unix_serve(echo, sys.argv[1], ping_interval=None) as server:
        print("listening", flush=True)
        await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())

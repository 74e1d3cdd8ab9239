"""The conformance suite's handler, for the Python SDK."""

import asyncio
import ctypes
import socket

import weir

app = weir.App()


@app.task
async def held(payload: str) -> bytes:
    port, mode = payload.split()
    if mode == "big":
        return bytes(70_000_000)
    if mode == "block":
        with socket.create_connection(("127.0.0.1", int(port))) as work:
            line = ctypes.create_string_buffer(100)
            ctypes.PyDLL(None).read(work.fileno(), line, 100)  # It keeps the GIL.
            return line.value
    reader, writer = await asyncio.open_connection("127.0.0.1", int(port))
    try:
        return await reader.readuntil()
    finally:
        writer.close()
        await writer.wait_closed()

"""A worker whose job connects to the port in its payload, and returns what it is sent there."""

import asyncio

from worker import Worker


async def hold(grant):
    reader, writer = await asyncio.open_connection("127.0.0.1", int(grant.job.raw.split()[0]))
    try:
        result = await reader.readline()
        if not result:
            raise EOFError("nothing was sent")
        return result
    finally:
        writer.close()


asyncio.run(Worker("held", hold).run())

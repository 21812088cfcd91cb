"""Waking the readers of many feeds at once."""

import asyncio
from unittest.mock import patch

from local_inference.core.stream import Feed, Stream
from local_inference.core.waiters import wake_all


def test_one_call_to_a_loop_wakes_all_its_readers():
    async def main():
        feeds = [Feed() for _ in range(5)]
        readers = [asyncio.ensure_future(anext(aiter(Stream(feed)))) for feed in feeds]
        await asyncio.sleep(0)
        for number, feed in enumerate(feeds):
            feed.items.append(number)
        loop = asyncio.get_running_loop()
        with patch.object(loop, "call_soon_threadsafe", wraps=loop.call_soon_threadsafe) as call:
            wake_all(feed.readers for feed in feeds)
        assert call.call_count == 1
        assert await asyncio.wait_for(asyncio.gather(*readers), 10) == [0, 1, 2, 3, 4]

    asyncio.run(main())

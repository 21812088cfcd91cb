"""The one thread that uses a loaded runtime."""

import atexit
import threading
from collections import deque

from local_inference.core.errors import EngineClosedError
from local_inference.engine.litert.checkpoints import Checkpoints
from local_inference.engine.litert.load import LoadedRuntime
from local_inference.engine.litert.reply import LiteRTReply


class ReplyWorker:
    """Writes replies one at a time, in order, and frees the runtime when it is stopped."""

    def __init__(self, loaded: LoadedRuntime) -> None:
        self._runtime = loaded.runtime
        self._checkpoints = Checkpoints(loaded.runtime, loaded.tokenizer)
        # The first is being written.
        self._replies: deque[LiteRTReply] = deque()
        self._changed = threading.Condition()
        self._stopped = False
        self._thread = threading.Thread(target=self._run, name="litert", daemon=True)
        self._thread.start()
        # The runtime's threads must not call into an interpreter that is shutting down.
        atexit.register(self.close)

    def check_open(self) -> None:
        if self._stopped:
            raise EngineClosedError("The engine is closed.")
        if not self._thread.is_alive():
            raise EngineClosedError("The engine's thread is gone. After a fork, load a new engine in the child.")

    def submit(self, reply: LiteRTReply) -> None:
        with self._changed:
            self.check_open()
            self._replies.append(reply)
            self._changed.notify()

    def stop(self) -> None:
        """Cancel every reply, without waiting."""
        with self._changed:
            self._stopped = True
            for reply in self._replies.copy():
                reply.feed.cancel()
            self._changed.notify()

    def close(self) -> None:
        if self._thread.is_alive():
            self.stop()
            self._thread.join()

    def _run(self) -> None:
        while self._wait_for_reply():
            self._write(self._replies[0])
            with self._changed:
                self._replies.popleft()
        self._checkpoints.clear()
        self._runtime.close()
        atexit.unregister(self.close)

    def _wait_for_reply(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._replies or self._stopped)
            return bool(self._replies)

    def _write(self, reply: LiteRTReply) -> None:
        if reply.feed.cancelled:
            reply.finish("cancelled")
            return
        try:
            reply.write(self._checkpoints, self._end_cancelled)
        except Exception as error:
            self._checkpoints.clear()
            reply.fail(error)

    def _end_cancelled(self) -> None:
        """A reply that is cancelled in the queue does not wait for its turn."""
        with self._changed:
            for reply in list(self._replies)[1:]:
                if reply.feed.cancelled:
                    self._replies.remove(reply)
                    reply.finish("cancelled")

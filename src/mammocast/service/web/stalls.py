"""Timeouts for callers that fall silent. uvicorn has none, so each would hold its place for ever."""

import asyncio
from typing import Any

from fastapi import HTTPException
from starlette.types import Message, Receive
from uvicorn.protocols.http.h11_impl import H11Protocol


def body_with_timeout(receive: Receive, seconds: float) -> Receive:
    """Answer 408 if the next piece of a request's body does not come in time."""
    is_complete = False

    async def receive_in_time() -> Message:
        nonlocal is_complete
        try:
            message = await asyncio.wait_for(receive(), None if is_complete else seconds)
        except TimeoutError:
            detail = f"Nothing arrived for {seconds:g} s. Send the request again."
            raise HTTPException(408, detail, {"Connection": "close"}) from None
        is_complete = not message.get("more_body")
        return message

    return receive_in_time


def protocol_with_timeout(seconds: float) -> type[H11Protocol]:
    """Close connections that stall within their headers, or that stop reading the answer."""

    class Protocol(H11Protocol):
        _timer: asyncio.TimerHandle | None = None

        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self._restart_timer()

        def data_received(self, data: bytes) -> None:
            self._restart_timer()
            super().data_received(data)

        def pause_writing(self) -> None:
            self._restart_timer()
            super().pause_writing()

        def connection_lost(self, exc: Exception | None) -> None:
            super().connection_lost(exc)
            if self._timer:
                self._timer.cancel()

        def _restart_timer(self) -> None:
            if self._timer:
                self._timer.cancel()
            self._timer = self.loop.call_later(seconds, self._close_if_stalled)

        def _close_if_stalled(self) -> None:
            is_ours_to_answer = self.cycle and not self.cycle.response_complete and not self.flow.write_paused
            self._restart_timer() if is_ours_to_answer else self.transport.abort()

    return Protocol

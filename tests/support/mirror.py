"""A release's files on a loopback server."""

import os
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch


@contextmanager
def mirror(folder, requested):
    """Yields its address. Each path that is asked for is appended to `requested`."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requested.append(self.path)

    with (
        patch.dict(os.environ, no_proxy="127.0.0.1"),
        ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server,
    ):
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()

"""The server's process."""

import gc
import socket
from logging import getLogger

import uvicorn

from recbole_pane.errors import PaneError
from recbole_pane.output.files import PathLike
from recbole_pane.serving.http.app import create_app
from recbole_pane.serving.http.live_model import LiveModel

_HIGHEST_PORT = 65535
_SECONDS_TO_FINISH = 5  # for the requests under way, once the server is told to stop


def run_server(path: PathLike, host: str, port: int, device: str | None) -> None:
    """Serve the model file at `path` on `host` and `port`, until the process is told to stop."""
    if not 0 <= port <= _HIGHEST_PORT:
        raise PaneError(f"--port is {port}, but must be from 0 to {_HIGHEST_PORT}.")
    if not host:
        raise PaneError("--host is empty. To listen on every address, give --host=0.0.0.0.")
    app = create_app(LiveModel(path, device))
    is_ipv6 = ":" in host
    try:
        family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise PaneError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = f"[{host}]" if is_ipv6 else host
    getLogger(__name__).info("Serving on http://%s:%d", address, listener.getsockname()[1])
    # A full collection would walk all that PyTorch has imported, and hold up every request.
    gc.collect()
    gc.freeze()
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    with listener:
        uvicorn.Server(config).run([listener])

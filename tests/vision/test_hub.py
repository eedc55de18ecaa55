"""Downloads, from a hub on this machine."""

import os
import subprocess
import sys
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread


def test_the_hub_is_reached_however_long_a_wait_is_allowed(tmp_path):
    empty = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), empty) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": str(tmp_path / "models"),
            "HF_HUB_ETAG_TIMEOUT": "2000000000",
            "HF_HUB_OFFLINE": "0",
        }
        command = sys.executable, "-c", "from img2kg.vision.hub import DETR; DETR.file()"
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
        server.shutdown()
    assert "404" in done.stderr
    assert "Img2kgError: cannot download facebook/detr-resnet-50" in done.stderr

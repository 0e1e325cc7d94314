"""A bucket of moto's S3 mock, on loopback."""

import logging
import os
import threading
import urllib.request
from collections import Counter
from unittest.mock import patch

from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

BUCKET = "runs"
_SIGNED = "AWS4-HMAC-SHA256 Credential=test/20200101/us-east-1/s3/aws4_request"  # moto checks none


class S3Mock:
    """While it is entered, the environment keeps every AWS client from asking any other host."""

    def __enter__(self):
        self.requests = Counter()
        self._moto, self._hooks = DomainDispatcherApplication(create_backend_app), {}
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._server = make_server("127.0.0.1", 0, self._answer, threaded=True)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self._endpoint = f"127.0.0.1:{self._server.server_port}"
        variables = {name: text for name, text in os.environ.items() if not name.startswith("AWS_")}
        variables |= {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_ENDPOINT_URL": f"http://{self._endpoint}",
        }
        self._environment = patch.dict(os.environ, variables, clear=True)
        self._environment.start()
        self._send("PUT", "")
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._environment.stop()

    def uri(self, name):
        query = f"region=us-east-1&scheme=http&endpoint_override={self._endpoint}"
        return f"s3://{BUCKET}/{name}?{query}"

    def put(self, key, content):
        self._send("PUT", key, content)

    def delete(self, key):
        self._send("DELETE", key)

    def before_next(self, method, key, action):
        """Have something happen just before the next such request is answered."""
        self._hooks[method, f"/{BUCKET}/{key}"] = action

    def _answer(self, request, respond):
        self.requests[request["REQUEST_METHOD"]] += 1
        if action := self._hooks.pop((request["REQUEST_METHOD"], request["PATH_INFO"]), None):
            action()
        return self._moto(request, respond)

    def _send(self, method, key, content=None):
        url = f"http://{self._endpoint}/{BUCKET}/{key}".rstrip("/")
        headers = {"Content-Type": "application/octet-stream", "Authorization": _SIGNED}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(urllib.request.Request(url, content, headers, method=method)).close()

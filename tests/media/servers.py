"""An S3 server and a TLS proxy."""

import json
from urllib.parse import quote

import httpx
from defusedxml import ElementTree
from moto.server import create_backend_app
from werkzeug.exceptions import NotFound
from werkzeug.middleware.http_proxy import ProxyMiddleware
from werkzeug.wsgi import get_path_info

from tests.loopback import serving


def s3_server():
    return serving(create_backend_app("s3"))


def tls_proxy(authority, prefix, target):
    """Ends TLS with a certificate from `authority`, and passes what is under `prefix` on without it."""
    route = {"target": target, "remove_prefix": True, "host": None, "headers": {"X-Forwarded-Proto": "https"}}
    proxy = ProxyMiddleware(NotFound(), {prefix: route}, timeout=300)
    # Werkzeug's proxy takes the path for text, where WSGI gives its bytes, and would encode an accent twice.
    return serving(lambda environ, start: proxy(environ | {"PATH_INFO": get_path_info(environ)}, start), authority)


class Bucket:
    def __init__(self, endpoint, name):
        self.endpoint, self.name, self.host = endpoint, name, endpoint.removeprefix("http://")
        # The server checks no signature, but it hides a bucket from a request that has none.
        signed = "AWS4-HMAC-SHA256 Credential=dummy/20250101/us-east-1/s3/aws4_request, SignedHeaders=host, Signature=0"
        self._http = httpx.Client(base_url=f"{endpoint}/{name}", headers={"Authorization": signed}, trust_env=False)
        self._http.put("").raise_for_status()

    def put(self, key, content):
        self._http.put(quote(key), content=content).raise_for_status()

    def annotations(self, prefix):
        """What a target storage holds, by id."""
        listing = ElementTree.fromstring(self._http.get("", params={"prefix": prefix}).text)
        stored = (json.loads(self._http.get(key.text).text) for key in listing.findall(".//{*}Key"))
        return {annotation["id"]: annotation for annotation in stored}

    def storage(self, project, prefix, **options):
        """The form that adds a folder of this bucket to a project."""
        keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
        place = {"s3_endpoint": self.endpoint, "region_name": "us-east-1", "bucket": self.name, "prefix": prefix}
        return {"project": project, "title": prefix, **place, **keys, **options}

"""As much of Cloud Storage's JSON API as the real client needs to read an object."""

import base64
import itertools
from urllib.parse import urlsplit

import google_crc32c
import pytest
from flask import Flask, request

from tablewatch_sandbox.serving import serve


@pytest.fixture
def bucket(monkeypatch):
    """A Bucket that the real client reaches through STORAGE_EMULATOR_HOST."""
    bucket = Bucket()
    with serve(bucket.app) as url:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", url)
        yield bucket


class Bucket:
    """Objects by `gs://` URL, in any bucket.

    With `versioned` set, replaced generations are kept. `downloads` lists the URLs that were read.
    While `status` is set, every request fails with it.
    """

    def __init__(self):
        self.downloads = []
        self.status = None
        self.versioned = False
        self._objects = {}
        self._versions = {}
        self._generations = itertools.count(1_700_000_000_000_001)
        self.app = Flask(__name__)
        for prefix in ("", "/download"):
            self.app.get(f"{prefix}/storage/v1/b/<bucket>/o/<path:name>")(self._get)
        self.app.get("/storage/v1/b/<bucket>/o")(self._list)

    def put(self, url, content):
        """Write text or bytes to `gs://bucket/name` and return the new generation."""
        if urlsplit(url).scheme != "gs":
            raise ValueError(f"Not a gs:// URL: {url}")
        generation = next(self._generations)
        self._objects[url] = generation, content.encode() if isinstance(content, str) else content
        if self.versioned:
            self._versions[url, generation] = self._objects[url]
        return generation

    def delete(self, url):
        """Remove an object."""
        del self._objects[url]

    def _list(self, bucket):
        kept = {(url, generation) for url, (generation, _) in self._objects.items()}
        if request.args.get("versions", "").lower() == "true":
            kept |= self._versions.keys()
        start = f"gs://{bucket}/"
        return {
            "items": [
                {"name": url.removeprefix(start), "generation": str(generation)}
                for url, generation in sorted(kept)
                if url.startswith(start + request.args.get("prefix", ""))
            ]
        }

    def _get(self, bucket, name):
        url = f"gs://{bucket}/{name}"
        if self.status:
            return _error(self.status, f"Cannot read {bucket}/{name}")
        older = self._versions.get((url, request.args.get("generation", type=int)))
        generation, content = older or self._objects.get(url, (None, None))
        # Without versioning, a replaced generation is gone.
        if content is None or request.args.get("generation", generation, int) != generation:
            return _error(404, f"No such object: {bucket}/{name}")
        if request.args.get("ifGenerationMatch", generation, int) != generation:
            return _error(412, "The generation does not match")
        checksum = base64.b64encode(google_crc32c.Checksum(content).digest()).decode()
        if request.args.get("alt") != "media":
            size = str(len(content))
            return {"bucket": bucket, "name": name, "generation": str(generation), "size": size}
        self.downloads.append(url)
        headers = {"x-goog-generation": generation, "x-goog-hash": f"crc32c={checksum}"}
        response = self.app.response_class(content, headers=headers)
        return response.make_conditional(request, accept_ranges=True, complete_length=len(content))


def _error(code, message):
    return {"error": {"code": code, "message": message, "errors": [{"message": message}]}}, code

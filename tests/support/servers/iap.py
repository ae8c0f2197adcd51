"""A proxy that signs assertions as Identity-Aware Proxy does, and serves its public keys."""

import time
from contextlib import contextmanager

import requests
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from google.auth import jwt
from google.auth.crypt import ES256Signer
from werkzeug import Request, Response

from tablewatch_sandbox.serving import serve

AUDIENCE = "/projects/123456789012/locations/europe-west1/services/tablewatch-dashboard"
_HOP_BY_HOP = {"connection", "transfer-encoding"}


class Iap:
    def __init__(self):
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.key_requests = 0

    def headers(self, email, age=0, alg="ES256", **claims):
        """What IAP adds to a request. An assertion lasts ten minutes."""
        issued, subject = int(time.time()) - age, "accounts.google.com:1234"
        payload = {"iss": "https://cloud.google.com/iap", "aud": AUDIENCE, "sub": subject}
        payload |= {"email": email, "iat": issued, "exp": issued + 600, **claims}
        token = jwt.encode(ES256Signer(self._key, "k1"), payload, {"alg": alg})
        return {
            "X-Goog-Iap-Jwt-Assertion": token.decode(),
            "X-Goog-Authenticated-User-Email": f"accounts.google.com:{email}",
        }

    @contextmanager
    def keys(self):
        """Serve the keys, and yield the variables with which a dashboard trusts them."""
        pem = self._key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)

        @Request.application
        def app(_):
            self.key_requests += 1
            response = Response(mimetype="application/json")
            response.data = response.json_module.dumps({"k1": pem.decode()})
            return response

        with serve(app) as url:
            yield {"TABLEWATCH_IAP_AUDIENCE": AUDIENCE, "TABLEWATCH_IAP_KEYS_URL": f"{url}/keys"}

    def proxy(self, backend, email, **claims):
        """A server through which each request reaches `backend` as that person's."""

        @Request.application
        def app(request):
            try:
                return forward(request)
            except requests.ConnectionError:
                return Response("<h1>Bad Gateway</h1>", 502, mimetype="text/html")

        def forward(request):
            headers = {k: v for k, v in request.headers if not k.lower().startswith("x-goog-")}
            with requests.request(
                request.method,
                backend + request.full_path,
                data=request.get_data(),
                headers=headers | self.headers(email, **claims),
                stream=True,
                timeout=300,
            ) as answer:
                kept = [
                    each for each in answer.headers.items() if each[0].lower() not in _HOP_BY_HOP
                ]
                return Response(answer.raw.read(), answer.status_code, kept)

        return serve(app)

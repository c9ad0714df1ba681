"""The DSSE envelope around a receipt: https://github.com/secure-systems-lab/dsse."""

import base64
import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from handrail.receipts.keys import key_id

PAYLOAD_TYPE = "application/vnd.in-toto+json"
MAX_BYTES = 50_000_000
_MOST_SIGNATURES = 20


class NoReceipt(ValueError):
    """Its message ends the sentence "The file is no receipt: …"."""


class Envelope(NamedTuple):
    payload: bytes
    signatures: list[bytes]
    key_ids: list[str]
    """What the envelope says of its signers. Anyone can write these, so they only serve to word a failure."""

    def signer(self, keys: Iterable[Ed25519PublicKey]) -> Ed25519PublicKey | None:
        message = signed_bytes(PAYLOAD_TYPE, self.payload)
        for key in keys:
            for signature in self.signatures:
                with suppress(InvalidSignature):
                    key.verify(signature, message)
                    return key
        return None


def signed_bytes(payload_type: str, payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    kind = payload_type.encode()
    return b"DSSEv1 %d %s %d %s" % (len(kind), kind, len(payload), payload)


def seal(payload: bytes, key: Ed25519PrivateKey) -> str:
    signature = base64.b64encode(key.sign(signed_bytes(PAYLOAD_TYPE, payload))).decode()
    signatures = [{"keyid": key_id(key.public_key()), "sig": signature}]
    body = base64.b64encode(payload).decode()
    return json.dumps({"payloadType": PAYLOAD_TYPE, "signatures": signatures, "payload": body}) + "\n"


def read_envelope(data: bytes) -> Envelope:
    if len(data) > MAX_BYTES:
        raise NoReceipt(f"it is larger than {MAX_BYTES // 1_000_000} MB")
    found = read_object(data, "it")
    if not {"payload", "payloadType", "signatures"} <= found.keys():
        raise NoReceipt("it is not a DSSE envelope")
    if found["payloadType"] != PAYLOAD_TYPE:
        raise NoReceipt("its envelope does not hold an in-toto statement")
    try:
        if not isinstance(signatures := found["signatures"], list) or len(signatures) > _MOST_SIGNATURES:
            raise ValueError
        named = [str(it["keyid"]) for it in signatures if "keyid" in it]
        return Envelope(_decoded(found["payload"]), [_decoded(it["sig"]) for it in signatures], named)
    except (ValueError, TypeError, KeyError, AttributeError):
        raise NoReceipt("its envelope is damaged") from None


def read_object(data: bytes, what: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(data), dict):
            return found
    raise NoReceipt(f"{what} is not a JSON object")


def _decoded(text: str) -> bytes:
    """DSSE allows both of Base64's alphabets."""
    return base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)

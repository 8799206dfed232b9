"""The user's PEM keys, as the DSSE library takes them."""

import os
from pathlib import Path
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_pem_public_key
from securesystemslib.signer import CryptoSigner, SSlibKey  # type: ignore[attr-defined]

from harness.core.errors import UsageError
from harness.core.support.files import read_text

PASSWORD_VARIABLE = "MLCONFORM_KEY_PASSWORD"
_MAKE_ONE = "Make one with `openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out key.pem`."


def _for_dsse(public: Any, file: Path) -> SSlibKey:
    """Only the kinds of key, each under the scheme, that cosign checks with no further option."""
    if isinstance(public, rsa.RSAPublicKey) and public.key_size >= 2048:
        key = SSlibKey.from_crypto(public, scheme="rsa-pkcs1v15-sha256")
    elif isinstance(public, ed25519.Ed25519PublicKey) or (
        isinstance(public, ec.EllipticCurvePublicKey) and isinstance(public.curve, ec.SECP256R1)
    ):
        key = SSlibKey.from_crypto(public)
    else:
        raise UsageError(f"{file}: is not a P-256, Ed25519 or RSA key of 2048 bits or more. {_MAKE_ONE}")
    key.keyid = ""  # each tool derives its own ids, and passes over a signature that has another
    return key


def _private(pem: str, file: Path) -> Any:
    if "SIGSTORE PRIVATE KEY" in pem or "COSIGN PRIVATE KEY" in pem:
        raise UsageError(f"{file}: is in cosign's own format, which only cosign reads. {_MAKE_ONE}")
    encrypted = "ENCRYPTED" in pem
    password = os.environ.get(PASSWORD_VARIABLE, "") if encrypted else None
    if password == "":
        raise UsageError(f"{file}: is encrypted. Put its password in {PASSWORD_VARIABLE}.")
    try:
        return load_pem_private_key(pem.encode(), os.fsencode(password) if password else None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        if encrypted:
            raise UsageError(f"{file}: does not open with the password in {PASSWORD_VARIABLE}.") from None
        raise UsageError(f"{file}: is not a private key in PEM (PKCS #8). {_MAKE_ONE}") from None


def load_signer(file: Path) -> CryptoSigner:
    pem = read_text(file)
    if "PUBLIC KEY" in pem and "PRIVATE KEY" not in pem:
        raise UsageError(f"{file}: is a public key. Signing takes the private one.")
    private = _private(pem, file)
    return CryptoSigner(private, _for_dsse(private.public_key(), file))


def load_verifier(file: Path) -> SSlibKey:
    """A public key, or the public half of a private one."""
    pem = read_text(file)
    if "PRIVATE KEY" in pem:
        return _for_dsse(_private(pem, file).public_key(), file)
    try:
        return _for_dsse(load_pem_public_key(pem.encode()), file)
    except (ValueError, UnsupportedAlgorithm):
        raise UsageError(
            f"{file}: is not a public key in PEM. The signer gets it with `openssl pkey -in key.pem -pubout`."
        ) from None

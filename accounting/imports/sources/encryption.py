"""Text that the database, and so a backup, holds only encrypted. The key comes from `SECRET_KEY`."""

import base64

from cryptography.fernet import Fernet, InvalidToken
from django.db import models
from django.utils.crypto import salted_hmac


def encrypt(text: str) -> str:
    return text and _cipher().encrypt(text.encode()).decode()


def decrypt(stored: str) -> str:
    """Return the plain text, or "" if it was encrypted with another key."""
    try:
        return _cipher().decrypt(stored).decode()
    except InvalidToken:
        return ""


class EncryptedTextField(models.TextField[str, str]):
    def get_prep_value(self, value: object) -> str:
        return encrypt(super().get_prep_value(value))

    def from_db_value(self, value: str, expression: object, connection: object) -> str:
        return decrypt(value)


def _cipher() -> Fernet:
    key = salted_hmac("hpcreport.sources", "encryption", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))

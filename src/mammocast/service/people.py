"""Who may use the service: named users with their tokens, and browsers' sessions.

They have a database of their own, so that `mammocast users` can change it while the service runs.
Only hashes of tokens and cookies are stored.
"""

import hashlib
import hmac
import re
import secrets
import time
from pathlib import Path
from typing import Any, NamedTuple

from mammocast.errors import MammocastError
from mammocast.service.database import Database
from mammocast.service.settings import SECONDS_A_DAY

# The name in the audit log of whoever uses MAMMOCAST_TOKEN.
OWNER = "owner"
PEOPLE_FILE = "people.sqlite"
_FORMAT_VERSION = 1
_SCHEMA = """
CREATE TABLE users (
    name TEXT PRIMARY KEY COLLATE NOCASE, token_hash TEXT UNIQUE, is_admin INTEGER,
    added REAL, expires REAL, revoked REAL
);
CREATE TABLE sessions (cookie_hash TEXT PRIMARY KEY, name TEXT, proof TEXT, expires REAL)
"""
_NAME = re.compile(r"\w[\w .@+'-]{0,63}")
_LONGEST_DAYS = 36_500


class User(NamedTuple):
    """A user of the service. Only an administrator may erase patients and manage users."""

    name: str
    is_admin: bool = False


class People:
    def __init__(self, data: Path, owner_token: str = "") -> None:
        self.database = Database(data / PEOPLE_FILE, _FORMAT_VERSION, lambda new, _: new.run_script(_SCHEMA))
        self._owner_hash = _hashed(owner_token) if owner_token else ""

    def close(self) -> None:
        self.database.close()

    def add(self, name: str, is_admin: bool = False, days: float | None = None) -> str:
        """Return the user's new token, which replaces any that she had. It cannot be shown again."""
        if not _NAME.fullmatch(name) or name.lower() == OWNER:
            raise MammocastError(
                f"{name!r} cannot be a user's name. "
                f"Use up to 64 letters, digits and . @ + ' -, and not {OWNER}."
            )
        if days is not None and not 0 < days <= _LONGEST_DAYS:
            raise MammocastError(f"A token cannot last {days:g} days. Give a number above 0, or none.")
        token, now = secrets.token_urlsafe(32), time.time()
        expires = None if days is None else now + days * SECONDS_A_DAY
        row = {"name": name, "token_hash": _hashed(token), "is_admin": is_admin, "added": now}
        self.database.insert("users", expires=expires, **row)
        return token

    def revoke(self, name: str) -> bool:
        """End the user's token, sessions and single sign-on. Returns False if there is no such user."""
        statement = "UPDATE users SET revoked = coalesce(revoked, ?) WHERE name = ?"
        return bool(self.database.run(statement, time.time(), name).rowcount)

    def listed(self, name: str | None = None) -> list[dict[str, Any]]:
        query = (
            "SELECT name, is_admin, added, expires, CASE WHEN revoked THEN 'revoked' WHEN expires <= ? THEN "
            "'expired' ELSE 'active' END AS state FROM users WHERE name = coalesce(?, name) ORDER BY name"
        )
        rows = self.database.rows(query, time.time(), name)
        return [dict(row) | {"is_admin": bool(row["is_admin"])} for row in rows]

    def with_token(self, token: str) -> User | None:
        if hmac.compare_digest(token_hash := _hashed(token), self._owner_hash):
            return User(OWNER, is_admin=True)
        name = self.database.value("SELECT name FROM users WHERE token_hash = ?", token_hash)
        return self.named_by_proxy(name) if name else None

    def named_by_proxy(self, name: str) -> User | None:
        """Anyone whom the proxy lets in is a user. An entry of her name can promote her, or bar her."""
        for user in self.listed(name):
            return User(user["name"], user["is_admin"]) if user["state"] == "active" else None
        return None if name.lower() == OWNER else User(name)

    def start_session(self, user: User, seconds: float) -> str:
        """Return the value for the browser's cookie."""
        cookie, now = secrets.token_urlsafe(32), time.time()
        session = {"cookie_hash": _hashed(cookie), "name": user.name, "proof": self._proof(cookie, user.name)}
        with self.database.change():
            self.database.run("DELETE FROM sessions WHERE expires < ?", now)
            self.database.insert("sessions", expires=now + seconds, **session)
        return cookie

    def with_session(self, cookie: str) -> User | str:
        """The session's user, or why it has ended: "ended", "expired" or "revoked"."""
        session = self.database.row("SELECT * FROM sessions WHERE cookie_hash = ?", _hashed(cookie))
        if not session:
            return "ended"
        if session["expires"] <= time.time():
            return "expired"
        if session["proof"] != self._proof(cookie, name := session["name"]):
            return "revoked"
        return User(OWNER, is_admin=True) if name == OWNER else self.named_by_proxy(name) or "revoked"

    def end_session(self, cookie: str) -> None:
        self.database.run("DELETE FROM sessions WHERE cookie_hash = ?", _hashed(cookie))

    def _proof(self, cookie: str, name: str) -> str:
        """Ties a session to the user's present token, without storing anything that helps to guess it."""
        query = "SELECT token_hash FROM users WHERE name = ?"
        return _hashed(f"{cookie} {self._owner_hash if name == OWNER else self.database.value(query, name)}")


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()

"""Managing the service's users from outside it, also while it runs."""

from contextlib import closing
from datetime import datetime
from getpass import getuser
from pathlib import Path
from typing import NamedTuple

from mammocast.errors import MammocastError, option
from mammocast.service.audit import Audit, Caller
from mammocast.service.people import People


class Account(NamedTuple):
    """A named user. `state` is "active", "expired" or "revoked", and `expires` is None for never."""

    name: str
    is_admin: bool
    state: str
    expires: datetime | None


def add_user(name: str, data: str | Path, *, admin: bool = False, days: float | None = None) -> str:
    """Make a token for a user of the service. It replaces any token that the user had.

    Args:
        name: The user's name, as the audit log will show it.
        data: The service's data folder.
        admin: Whether the user may erase patients and manage users.
        days: How long the token lasts. By default, until it is revoked.

    Returns:
        The token. Only its hash is stored, so it cannot be shown again.

    Example:
        ```python
        token = mammocast.add_user("dora", "service", days=90)
        ```
    """
    with closing(_people(data)) as people:
        token = people.add(name, admin, days)
    _audit(data, "user added", name=name, is_admin=admin)
    return token


def list_users(data: str | Path) -> list[Account]:
    """List the service's named users.

    Args:
        data: The service's data folder.

    Returns:
        Each user's `name`, `is_admin`, `state` ("active", "expired" or "revoked") and `expires`.

    Example:
        ```python
        for user in mammocast.list_users("service"):
            print(user.name, user.state)
        ```
    """
    with closing(_people(data)) as people:
        return [
            Account(
                user["name"],
                user["is_admin"],
                user["state"],
                datetime.fromtimestamp(user["expires"]) if user["expires"] else None,
            )
            for user in people.listed()
        ]


def revoke_user(name: str, data: str | Path) -> None:
    """End a user's token and sessions at once.

    Args:
        name: The user's name.
        data: The service's data folder.

    Example:
        ```python
        mammocast.revoke_user("dora", "service")
        ```
    """
    with closing(_people(data)) as people:
        if not people.revoke(name):
            names = ", ".join(user["name"] for user in people.listed()) or "none"
            raise MammocastError(f"There is no user {name}. The service's users are: {names}.")
    _audit(data, "user revoked", name=name)


def _people(data: str | Path) -> People:
    if not Path(data).is_dir():
        raise MammocastError(f"{data} is not a folder. Give {option('data')} the service's data folder.")
    return People(Path(data))


def _audit(data: str | Path, event: str, **facts: object) -> None:
    Audit(Path(data)).record(event, Caller("command line", getuser()), **facts)

"""`skerry users`."""

from typing import Annotated

import skerry
from skerry.cli import options
from skerry.cli.options import option
from skerry.models.core.errors import InputError


def users(
    add: Annotated[
        str | None, option("NAME", "Print a new token for this user. Any earlier one ends.")
    ] = None,
    remove: Annotated[str | None, option("NAME", "End this user's token. The runs stay.")] = None,
    server: options.Server = None,
) -> None:
    """List, add or remove a service's users, with the administrator's token."""
    if add is not None and remove is not None:
        raise InputError("--add and --remove were both given. Give one at a time.")
    with skerry.Client(server) as client:
        if add is not None:
            print(client.add_user(add))
        elif remove is not None:
            client.remove_user(remove)
        else:
            for name in client.users():
                print(name)

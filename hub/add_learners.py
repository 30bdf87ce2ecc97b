"""Create an account on this server for each learner, and print its password once."""

import argparse
import os
import re
import secrets
import subprocess
from pathlib import Path

from callsheet._i18n import _

GROUP = "callsheet"
PASSWORD_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"  # Omits look-alike characters.


def main() -> None:
    parser = argparse.ArgumentParser("start.py learners", description=__doc__)
    parser.add_argument("names", nargs="+", metavar="NAME", type=str.lower)
    names = list(dict.fromkeys(parser.parse_args().names))
    for name in names:
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", name):
            parser.error(
                _(t"{name!r} is not a valid account name. Use a to z, then digits, - or _.")
            )
        if subprocess.call(["getent", "passwd", name], stdout=subprocess.DEVNULL) == 0:
            parser.error(_(t"{name} already has an account. No account was created."))
    if os.geteuid() != 0:
        parser.error(_("Creating accounts requires sudo."))
    subprocess.run(["groupadd", "--force", GROUP], check=True)
    for name in names:
        print(name, create_account(name), flush=True)


def create_account(name: str) -> str:
    """Create the account `name` with a private home directory, and return its password."""
    password = "-".join(
        "".join(secrets.choice(PASSWORD_ALPHABET) for _index in range(4)) for _group in range(3)
    )
    subprocess.run(["useradd", "--create-home", "--shell=/bin/bash", "-g", GROUP, name], check=True)
    Path(f"~{name}").expanduser().chmod(0o700)
    subprocess.run(["chpasswd"], input=f"{name}:{password}".encode(), check=True)
    return password


if __name__ == "__main__":
    main()

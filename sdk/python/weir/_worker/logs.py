"""What the runner says in the worker's own log, which never passes the coordinator."""

import contextlib
import logging
import re

# A URL's user and query, and a bearer token.
_CREDENTIALS = re.compile(r"""(?<=://)[^\s/?#]+(?=@)|(?<=Bearer )\S+|([?&][\w.-]+=)[^\s&'"]+""")


def log(level: int, text: str) -> None:
    with contextlib.suppress(Exception):  # The app's filters may raise.
        logging.getLogger("weir").log(level, "%s", _CREDENTIALS.sub(r"\1***", text))

"""Data that is named by a URL, and how to mention it without its credentials."""

import re

# One letter before the colon is a Windows drive. `Path` turns :// into :/, and that still holds a password.
_URL = re.compile(r"\s*([A-Za-z][\w+.:-]+):/+(.*)", re.DOTALL)


def scheme_of(source: object) -> str | None:
    """A URL's scheme in lower case, or None for anything that is not a URL."""
    match = _URL.fullmatch(source) if isinstance(source, str) and "://" in source else None
    return match[1].lower() if match else None


def without_credentials(source: object) -> str:
    """A source's name for messages, reports and runs: a path as it is, a URL without user and parameters.

    Example:
        `postgresql://ann:secret@db/shop?sslmode=require` gives `postgresql://db/shop`.
    """
    text = str(source)
    if not (match := _URL.fullmatch(text)):
        return text
    user, _, place = match[2].rpartition("@")
    if re.search(r"[?;].*=", user):  # The @ may lie in a parameter, and then a secret follows it.
        place = "..."
    return text[: match.start(2)].lstrip() + re.split(r"[?;#]", place)[0]

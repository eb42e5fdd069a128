"""Data that is named by a URL, and how to mention it without its credentials."""

import re

# One letter before the colon is a Windows drive. `Path` turns :// into :/, and that still holds a password.
_URL = re.compile(r"\s*([A-Za-z][\w+.:-]+):/+(.*)", re.DOTALL)
# In a sentence, a URL ends at a space, unless that lies in its password.
_MENTION = re.compile(r"\b[A-Za-z][\w+.:-]{1,40}:/+(?:[^\s/:]*:[^@\n/]{0,200}@)?\S*[^\s.,;:'\"`)]")


def scheme_of(source: object) -> str | None:
    """A URL's scheme in lower case, or None for anything that is not a URL."""
    match = _URL.fullmatch(source) if isinstance(source, str) and "://" in source else None
    return match[1].lower() if match else None


def is_url(path: object) -> bool:
    """Also for one that has been through `Path`."""
    return bool(_URL.fullmatch(str(path)))


def mask_urls(message: str) -> str:
    """A message with every URL in it `without_credentials`, wherever the user gave that URL."""
    return _MENTION.sub(lambda url: without_credentials(url[0]), message)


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

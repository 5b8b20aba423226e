"""What set-up tells the user."""

import sys


class SetupError(Exception):
    """A failure whose message says what to do about it."""


def say(message: str) -> None:
    print(f"setup: {message}", file=sys.stderr, flush=True)


class UnavailableError(SetupError):
    """A part cannot be had on this machine, or no longer from its source."""

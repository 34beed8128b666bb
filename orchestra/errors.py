"""Errors whose message is written for the user: it names the cause and, where there is one, the remedy."""


class OrchestraError(Exception):
    """The root of Orchestra's errors. The commands print the message and exit with status 2."""


class InputError(OrchestraError, ValueError):
    """A file, argument or setting cannot be used."""


class ClusterError(OrchestraError):
    """The cluster cannot be reached, or cannot do what was asked."""


def reason_for(error: BaseException) -> str:
    """What a row may say of an error. Another program's message might quote a secret, so only its kind is given."""
    return str(error) if isinstance(error, OrchestraError) else type(error).__name__

"""Errors that a user may see. Each message is a plain sentence: what happened, where, and what to do."""

import errno


class HandrailError(Exception):
    """Something went wrong that is not a bug. `code` names the kind for programs."""

    code = "error"
    fields: dict[str, str] | None = None
    """What is wrong with each field of a form."""


class UsageError(HandrailError):
    """The caller asked for something that is malformed or can't be done now."""

    code = "invalid"


class NotFoundError(UsageError):
    code = "not_found"


class ConflictError(UsageError):
    """The request is well-formed, but does not fit the state that things are in."""

    code = "conflict"


class AskedAgainError(ConflictError):
    """An answer is for a request that another has replaced."""

    code = "asked_again"


class BusyError(ConflictError):
    """Another writer holds the conversation."""

    code = "busy"


class ForbiddenError(UsageError):
    code = "forbidden"


class TooLargeError(UsageError):
    code = "too_large"


class TooManyError(UsageError):
    """The same request may well succeed later."""

    code = "too_many"


class QuotaError(TooManyError):
    """A user's daily cost allows no model call. Nothing has failed, so the work stops where it can be resumed."""

    code = "quota"


class StoreError(HandrailError):
    """The data folder could not be read or written."""

    code = "store"


class UnreachableError(StoreError):
    """The message names the database's address, so it is for the operator alone."""


class DamagedLogError(StoreError):
    code = "damaged_log"


class ModelError(HandrailError):
    """The model gave no usable reply, after every retry that could help."""

    code = "model"


class ContextOverflowError(ModelError):
    """The request was larger than the model's window."""

    code = "context_overflow"

    def __init__(self, message: str, window: int | None = None) -> None:
        """`window` is the server's own, if its error named one."""
        super().__init__(message)
        self.window = window


def no_room(error: BaseException | None) -> StoreError | None:
    """What to tell a user, if the error is a full disk."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return StoreError(f"Can't write a file ({error.strerror}): check the disk's free space and try again.")
    return None


def own_fault(error: BaseException | None = None) -> str:
    """What a user is told of a bug. Only the log has its message, which may hold anything."""
    if full := no_room(error):
        return str(full)
    kind = "" if error is None else f" ({type(error).__name__})"
    return f"Handrail hit a fault of its own{kind}; see handrail.log in the data folder."

"""The errors of gpuperf.linalg's functions. Each is also what the array's own library raises."""

from numpy.linalg import LinAlgError

from gpuperf.core.errors import UsageError


class UsageTypeError(UsageError, TypeError):
    pass


class UsageValueError(UsageError, LinAlgError):
    pass


class UsageMemoryError(UsageError, MemoryError):
    pass


class UsageTensorError(UsageTypeError, UsageValueError, RuntimeError):
    """PyTorch raises a RuntimeError for both."""


def restated(function: str, error: Exception, on_tensors: bool) -> Exception:
    """As one of the above, if it says that the arguments are bad."""
    message = str(error) if isinstance(error, UsageError) else f"{function}: {error}"
    if isinstance(error, MemoryError):
        return UsageMemoryError(message)
    if on_tensors and (isinstance(error, TypeError | ValueError) or type(error) is RuntimeError):
        return UsageTensorError(message)
    if isinstance(error, TypeError | ValueError):
        return (UsageTypeError if isinstance(error, TypeError) else UsageValueError)(message)
    return error


def type_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")

"""What bornlm raises on purpose."""

from numbers import Integral


class BornlmError(ValueError):
    """A problem that the user can fix. The message is one line: what was wrong, where, and what to do."""


class BornlmWarning(UserWarning):
    """A result is valid, but is less than what was asked for."""


def whole_number(name: str, value: object, least: int, most: int = 2**63 - 1) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        limits = f"of at least {least}" if most == 2**63 - 1 else f"from {least} to {most:,}"
        raise BornlmError(f"{name} must be a whole number {limits}, not {value!r}")
    return int(value)

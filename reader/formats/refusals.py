"""Why an office file that is not damaged cannot be read."""

from reader.errors import InputError


def misnamed(suffix: str) -> InputError:
    return InputError(f"it is really a {suffix} file, which its name does not say")


def encrypted() -> InputError:
    return InputError("it is encrypted; save a copy with no password")


def too_old(reason: str) -> InputError:
    return InputError(f"{reason}; save it as .docx")

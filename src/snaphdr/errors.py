"""The errors that users can act on. The command line prints each as one line, without a traceback."""


class SnaphdrError(Exception):
    """A failure whose message names the thing at fault, the cause and the fix."""


class InputError(SnaphdrError, ValueError):
    """A file, array or setting cannot be used."""


class CalibrationError(InputError):
    """A frame cannot tell what its sensor is, or contradicts the sensor that was given."""


class OutputError(SnaphdrError, OSError):
    """An output cannot, or must not, be written."""


class MissingExtraError(SnaphdrError, ImportError):
    """A feature needs an optional dependency."""

    @classmethod
    def of(cls, feature: str, extra: str) -> MissingExtraError:
        return cls(f"{feature} needs the '{extra}' extra. In snaphdr's folder, run: pip install \".[{extra}]\"")

"""The one error type whose text is written for users."""


class Problem(Exception):
    """Something a person must know: a `Reason`, and a message with the cause and cure.

    The message reaches statuses, events and terminals, so it never holds a secret. `field` is the
    path in a Service's spec that mends it, such as build.contextDir, for front ends to offer.
    """

    def __init__(self, reason: str, message: str, field: str = "") -> None:
        super().__init__(message)
        self.reason = str(reason)
        self.message = message
        self.field = field

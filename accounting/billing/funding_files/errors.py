MOST_ERRORS = 100


class BadFunding(Exception):
    """Each of `errors` reads `FILE:LINE: reason`. Nothing was loaded."""

    def __init__(self, errors: list[str]) -> None:
        super().__init__("\n".join(errors))
        self.errors = errors


def refusal(name: str, problems: list[tuple[int, str]]) -> BadFunding:
    errors = [f"{name}:{line}: {reason}" for line, reason in sorted(problems)]
    if rest := errors[MOST_ERRORS:]:
        errors[MOST_ERRORS:] = [f"{rest[0]} ({len(rest) - 1:,} more errors follow it.)"]
    return BadFunding(errors)

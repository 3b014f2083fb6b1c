"""The largest input that is taken. Anything larger is refused before the long work."""

from fantom_cli.core.errors import InputError

MAX_VARIABLES = 2_000
MAX_COLUMNS = 20_000  # of a file, from which the variables may be picked
MAX_ROWS = 20_000_000
MAX_VALUES = 200_000_000
MAX_LAG = 100
MAX_FILE_BYTES = 2 * 2**30
MAX_LABELS = 100
MIN_ROWS = 30


def require_size(n_rows: int, n_variables: int) -> None:
    for count, limit, what in (
        (n_variables, MAX_VARIABLES, "variables"),
        (n_rows, MAX_ROWS, "rows"),
        (n_rows * n_variables, MAX_VALUES, "values"),
    ):
        if count > limit:
            raise InputError(f"The series has {count:,} {what}, and the limit is {limit:,}.")


def require_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"The table has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}: "
            "time must run down the rows."
        )


def require_file_size(name: str, n_bytes: int) -> None:
    if n_bytes > MAX_FILE_BYTES:
        raise InputError(f"{name} holds more than the limit of {MAX_FILE_BYTES / 2**30:g} GiB.")

"""The one exception that squad-tf raises for a problem its user can fix."""


class SquadError(ValueError):
    """Bad input or settings. The message names the cause; commands print it with no traceback."""

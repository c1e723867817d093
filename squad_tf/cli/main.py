"""The entry point: picks the command, and turns errors into one message."""

import contextlib
import logging
import os
import sys

import tqdm

import squad_tf
from squad_tf.cli import data_commands, reader_commands, training_commands
from squad_tf.cli.command import import_user_module
from squad_tf.cli.quiet import native_logs_hidden
from squad_tf.cli.startup import import_tensorflow
from squad_tf.errors import SquadError

COMMANDS = {
    command.name: command
    for module in (data_commands, training_commands, reader_commands)
    for command in module.COMMANDS
}
_HELP = ("--help", "-h")


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        tqdm.tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def _overview() -> str:
    lines = ["Usage: squad-tf COMMAND [flags]", "", "Extractive question answering.", ""]
    lines += [f"  {name:<10} {command.run.__doc__}" for name, command in COMMANDS.items()]
    return "\n".join([*lines, "", "squad-tf COMMAND --help lists a command's flags."])


def _dispatch(name: str, arguments: list[str]) -> None:
    if name not in COMMANDS:
        raise SquadError(f"There is no command {name!r}. Choose from {', '.join(COMMANDS)}.")
    command = COMMANDS[name]
    if any(argument in _HELP for argument in arguments):
        print(command.usage())
        return
    given = command.parse(arguments)
    os.environ["KERAS_BACKEND"] = "tensorflow"  # Whatever the user's other projects have chosen.
    with native_logs_hidden() if command.uses_tensorflow else contextlib.nullcontext():
        for module in given.pop("import", []):
            import_tensorflow()
            import_user_module(module)
        command.run(**given)


def run(arguments: list[str]) -> int:
    """Runs one command line, and returns its exit status."""
    if not arguments or arguments[0] in (*_HELP, "help", "--version"):
        print(f"squad-tf {squad_tf.__version__}" if "--version" in arguments else _overview())
        return 0
    logger, handler = logging.getLogger("squad_tf"), _AboveProgressBar()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    logger.propagate = False
    try:
        _dispatch(arguments[0], arguments[1:])
    except (SquadError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        logger.removeHandler(handler)
        logger.propagate = True
    return 0


def main() -> None:
    """The `squad-tf` command."""
    # An answer must print even where the terminal's encoding lacks one of its characters.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(run(sys.argv[1:]))

"""What a command is: a function, and the flags that it takes."""

import dataclasses
import difflib
import importlib
import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from absl import flags

from squad_tf.errors import SquadError

_DEFINE: dict[type, Callable[..., object]] = {
    str: flags.DEFINE_string,
    Path: flags.DEFINE_string,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    bool: flags.DEFINE_bool,
    list: flags.DEFINE_multi_string,
}


@dataclasses.dataclass(frozen=True)
class Flag:
    """A flag that is left out is not passed, so each default lives once, in the library."""

    kind: type
    help: str
    required: bool = False


IMPORT = {"import": Flag(list, "A module or .py file that adds your own architecture.")}
READER = {"reader": Flag(Path, "A run or an export. Default: the shipped reader."), **IMPORT}
INPUT = {"input": Flag(Path, "Questions as JSON, JSON Lines, Parquet, CSV or TSV.", True)}


@dataclasses.dataclass(frozen=True)
class Command:
    """`run` takes the flags as keyword arguments, and its docstring is the command's help."""

    run: Callable[..., None]
    flags: Mapping[str, Flag]
    uses_tensorflow: bool = True

    @property
    def name(self) -> str:
        """The word after `squad-tf`."""
        return self.run.__name__

    def usage(self) -> str:
        """The text for `--help`."""
        lines = [f"Usage: squad-tf {self.name} [flags]", "", self.run.__doc__ or "", ""]
        for name, flag in self.flags.items():
            spelled = f"--[no]{name}" if flag.kind is bool else f"--{name}"
            lines.append(f"  {spelled:<22} {flag.help}{' Required.' if flag.required else ''}")
        return "\n".join(
            [*lines, f"  {'--flagfile':<22} A file of flags, one --name=value a line."]
        )

    def parse(self, arguments: list[str]) -> dict[str, Any]:
        """The flags that were given."""
        values = flags.FlagValues()
        for name, flag in self.flags.items():
            _DEFINE[flag.kind](name, None, flag.help, flag_values=values)
        hint = f"See squad-tf {self.name} --help."
        try:
            _, *stray = values([self.name, *arguments])
        except flags.UnrecognizedFlagError as error:
            close = difflib.get_close_matches(error.flagname, self.flags, n=1)
            hint = f"Did you mean --{close[0]}?" if close else hint
            raise SquadError(f"There is no flag --{error.flagname}. {hint}") from error
        except (flags.Error, UnicodeDecodeError) as error:
            raise SquadError(f"{str(error).removeprefix('ERROR:: ')}. {hint}") from error
        if stray:
            raise SquadError(f"Unexpected argument {stray[0]!r}. Text with spaces needs quotes.")
        given: dict[str, Any] = {
            name: values[name].value for name in self.flags if values[name].value is not None
        }
        for name, flag in self.flags.items():
            if flag.required and name not in given:
                raise SquadError(f"--{name} is required. {hint}")
            if flag.kind is Path and name in given:
                if not given[name]:
                    raise SquadError(f"--{name} is empty.")
                given[name] = Path(given[name]).expanduser()
        return given


def import_user_module(name: str) -> None:
    """Imports a module from the current folder or the path, or a .py file."""
    path = Path(name)
    sys.path.insert(0, str(path.parent.resolve() if path.suffix == ".py" else Path.cwd()))
    try:
        importlib.import_module(path.stem if path.suffix == ".py" else name)
    except ModuleNotFoundError as error:
        raise SquadError(f"Cannot import {name}: {error}") from error


def print_json(value: object) -> None:
    """Prints a result as strict JSON."""
    print(json.dumps(value, indent=2, allow_nan=False))


def refuse_to_overwrite(source: Path, out: Path) -> None:
    """Protects an input that was also named as the output."""
    if out.exists() and source.exists() and out.samefile(source):
        raise SquadError(f"--out is the input file, {source}. Choose another name.")


def comma_separated(values: list[str]) -> list[str]:
    """Flattens flags that were repeated, or that hold several names."""
    return [part.strip() for value in values for part in value.split(",") if part.strip()]

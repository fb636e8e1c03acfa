"""The `mmmlu` program: its commands, their defaults in `mmmlu.toml`, and how errors are shown."""

import atexit
import errno
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer
from typer.core import TyperOption

from mmmlu.cli.hints import with_downloads
from mmmlu.errors import AwaitingRepliesError, MmmluError, UsageError, unknown
from mmmlu.progress import log, stderr
from mmmlu.version import __version__

# Each command is the function `run` of the module `mmmlu.cli.<name>_command`.
# A class `Command` there lays out its help.
COMMANDS = (
    "demo",
    "translate",
    "import",
    "qa",
    "review",
    "send",
    "receive",
    "eval",
    "report",
    "export",
    "status",
)

_DISK_ADVICE = {
    errno.ENOSPC: "Free some space",
    errno.EDQUOT: "Free some space",
    errno.EFBIG: "Free some space",
    errno.EACCES: "Get permission, or use another folder",
    errno.EPERM: "Get permission, or use another folder",
    errno.EROFS: "Use a folder that can be written",
}


def main(arguments: Sequence[str] | None = None) -> None:
    _write_any_language()
    _show_notices()
    atexit.register(gc.freeze)  # Or Python would search a whole exam for cycles as it exits.
    try:
        build_app()(arguments, prog_name="mmmlu")
    except AwaitingRepliesError as waiting:
        stderr.print(str(waiting))
        sys.exit(waiting.exit_status)
    except MmmluError as error:
        stderr.print(with_downloads(f"Error: {error}"), style="red")
        sys.exit(error.exit_status)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        advice = _DISK_ADVICE.get(error.errno or 0, "Check the path and the disk")
        stderr.print(
            f"Error: {place}{error.strerror or error}. {advice}, then run the command again. "
            "What was saved before is kept.",
            style="red",
        )
        sys.exit(1)
    except SystemExit as exit_:
        if exit_.code == 130:
            stderr.print("Stopped. Finished work is kept: run the same command to go on.")
        raise


def build_app() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_before_any_command)
    for name in COMMANDS:
        module = import_module(f"mmmlu.cli.{name}_command")
        # Without `short_help`, the list of commands cuts each sentence short.
        summary = module.run.__doc__.partition("\n")[0]
        app.command(name, cls=getattr(module, "Command", None), short_help=summary)(module.run)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print(f"mmmlu {__version__}")
        raise typer.Exit


def _before_any_command(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Translate MMLU, check the translation, and measure a model's gap from English.

    The workspace is the current folder. Start with 'mmmlu demo'.
    """
    context.default_map = _read_settings(Path("mmmlu.toml"), context)


class _NoticeHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            stderr.print(with_downloads(f"Warning: {record.getMessage()}"), style="yellow")
        else:
            stderr.print(record.getMessage())


def _write_any_language() -> None:
    """Files and pipes get UTF-8, not Windows' code page. A terminal escapes what it cannot show."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def _show_notices() -> None:
    log.handlers = [_NoticeHandler()]
    log.setLevel(logging.INFO)
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    log.propagate = False


def _read_settings(path: Path, context: typer.Context) -> dict[str, dict[str, str]]:
    """Each command's defaults, by parameter name."""
    if not path.is_file():
        return {}
    from mmmlu.formats.settings import read_settings_file

    settings = read_settings_file(path)
    options = _options_by_command(context)
    sections = {
        name: settings.pop(name) for name in options if isinstance(settings.get(name), dict)
    }
    keys = {key for known in options.values() for key in known}
    for name, value in settings.items():
        if isinstance(value, dict) and _flag(name) not in keys:
            raise UsageError(f"{path}: {unknown('key', name, options)}")
    _check_keys(settings, keys, str(path))
    defaults = {}
    for name, known in options.items():
        section = sections.get(name, {})
        _check_keys(section, set(known), f"{path} [{name}]")
        chosen = {_flag(key): value for key, value in (settings | section).items()}
        defaults[name] = {
            str(known[key].name): _checked(known[key], value, context, path)
            for key, value in chosen.items()
            if key in known
        }
    return defaults


def _options_by_command(context: typer.Context) -> dict[str, dict[str, TyperOption]]:
    commands = getattr(context.command, "commands", {})
    return {
        name: {
            flag.removeprefix("--"): parameter
            for parameter in command.params
            for flag in parameter.opts
            if flag.startswith("--")
        }
        for name, command in commands.items()
    }


def _check_keys(table: dict[str, object], known: set[str], place: str) -> None:
    for key, value in table.items():
        if _flag(key) not in known:
            raise UsageError(f"{place}: {unknown('key', key, known)}")
        if isinstance(value, dict):
            raise UsageError(f"{place}: '{key}' is a table. Give it a value, as in {key} = \"…\".")


def _flag(key: str) -> str:
    return key.replace("_", "-")


def _checked(option: TyperOption, value: object, context: typer.Context, path: Path) -> str:
    """A value as it would be typed after its flag, so that both pass the same checks."""
    typed = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    try:
        option.process_value(context, typed)
    except typer.BadParameter as error:
        cause = error.message.removeprefix("Value error, ").rstrip(".")
        raise UsageError(
            f"{path}: '{typed}' is not a valid value for {option.opts[0]}. {cause}."
        ) from error
    return typed

"""The `config` command, which shows, changes and imports the settings."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

import click

from ctxtray.cli.common import json_option, print_json, say, setup, styled
from ctxtray.connection import old_settings
from ctxtray.errors import CtxtrayError, UsageError
from ctxtray.i18n import _, set_language
from ctxtray.paths import config_file
from ctxtray.settings.file import load_settings, read_values, repair_settings
from ctxtray.settings.spec import as_toml, from_text, item_from_text, plain, spec_for, specs
from ctxtray.settings.validation import find_problems
from ctxtray.text import one_line


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def config(ctx: click.Context, as_json: bool) -> None:
    """Show and change the settings. KEY is a setting, or TABLE.NAME for one entry of a table."""
    with suppress(UsageError):  # these commands must also run on a broken file, to mend it
        set_language(load_settings().language)
    if ctx.invoked_subcommand is None:
        ctx.invoke(show, as_json=as_json)


@config.command()
@json_option
def show(as_json: bool) -> None:
    """Show every setting. Those at their default are commented out."""
    values = plain(load_settings())
    if as_json:
        print_json(values)
        return
    say(f"# {config_file()}", dim=True)
    for key, value in values.items():
        if value != specs()[key].default:
            say(f"{key} = {as_toml(value)}")
        elif value is None:
            say("# " + _("{key} is not set.").format(key=key), dim=True)
        else:
            say(f"# {key} = {as_toml(value)}", dim=True)


@config.command()
@click.argument("key")
@json_option
def get(key: str, as_json: bool) -> None:
    """Print one value. Nothing is printed for a setting that has none."""
    _check_name(key)
    value = _lookup(plain(load_settings()), key)
    if as_json:
        print_json(value)
    elif value is not None:
        say(value if isinstance(value, str) else as_toml(value))


@config.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("key")
@click.argument("words", metavar="VALUE...", nargs=-1, required=True)
@json_option
def set_(key: str, words: tuple[str, ...], as_json: bool) -> None:
    """Change a setting. A list takes several values.

    \b
    ctxtray config set remindAt 80
    ctxtray config set remindModelAt 50 75
    ctxtray config set realWindows.zai/glm-5.3 131072
    """
    _check_name(key)
    setting, _dot, _entry = key.partition(".")
    spec = spec_for(setting)
    if len(words) > 1 and spec.shape != "list":
        message = _("{key} takes one value. Put quotes around a value with spaces.")
        raise UsageError(message.format(key=key))
    if "." in key:  # one entry of a table
        value = item_from_text(spec, words[0])
    elif len(words) > 1 and spec.holds == "folder":  # joined, they would be read as one path
        value = [item_from_text(spec, word) for word in words]
    else:
        value = from_text(spec, " ".join(words))
    saved = repair_settings({key: value})
    _report_change(key, saved, as_json)


@config.command()
@click.argument("key")
@json_option
def unset(key: str, as_json: bool) -> None:
    """Return a setting to its default, or remove an unknown key."""
    if key not in read_values():
        _check_name(key)
    saved = repair_settings({key: None})
    _report_change(key, saved, as_json)


@config.command()
@json_option
def path(as_json: bool) -> None:
    """Print where the settings file is."""
    if as_json:
        print_json({"path": str(config_file()), "exists": config_file().exists()})
    else:
        say(str(config_file()))


@config.command("import")
@click.option(
    "--profile", help="Read this dsh profile only, beside the patch file of the whole home."
)
@click.option("--apply", is_flag=True, help="Save the settings. Without it, this is a preview.")
@click.option("--overwrite", is_flag=True, help="Also replace values that you have set.")
@json_option
def import_(profile: str | None, apply: bool, overwrite: bool, as_json: bool) -> None:
    """Take over the settings of dsh-smart-compact and dsh-context-ops."""
    _settings, homes = setup()
    if profile and not any((home.profiles / profile).is_dir() for home in homes):
        raise CtxtrayError(_("dsh has no profile named {profile}.").format(profile=profile))
    plan = old_settings.plan_import(homes, profile=profile, overwrite=overwrite)
    if apply:
        old_settings.apply_import(plan)
    if as_json:
        print_json({"applied": apply, "settings": plan})
        return
    if not plan:
        say(old_settings.nothing_to_import())
        return

    _print_import_plan(plan)
    if apply:
        say(old_settings.describe_import(plan))
    elif any(entry.changes for entry in plan):
        say(_("This is a preview. Add --apply to save."))
    if any(entry.action == "keep" for entry in plan):
        say(_("Add --overwrite to replace the values that you have set."))


def _print_import_plan(plan: list[old_settings.OldSetting]) -> None:
    """Print each dsh patch file that configures an old plugin, and what becomes of each setting."""
    lines_by_file = defaultdict(list)
    for entry in plan:
        line = styled(entry.outcome(), fg="green" if entry.changes else None, dim=not entry.changes)
        if entry.key:
            setting = one_line(f"{entry.key} = {as_toml(entry.value)}")
            line = f"{setting}  {line}"
        lines_by_file[entry.source].append(line)
    for file, lines in lines_by_file.items():
        say(file, bold=True)
        for line in lines:
            click.echo(f"  {line}")


def _check_name(name: str) -> None:
    """Raise UsageError unless the name is a setting, or an entry of a table."""
    key, dot, _entry = name.partition(".")
    spec = spec_for(key)  # raises for an unknown key
    if dot and spec.shape != "table":
        raise UsageError(_("{key} is not a table, so it has no entries.").format(key=key))


def _lookup(values: dict[str, Any], name: str) -> Any:
    """Return the value of a setting, or of an entry of a table."""
    key, dot, entry = name.partition(".")
    value = values.get(key)
    if dot and isinstance(value, dict):
        return value.get(entry)
    return value


def _report_change(name: str, saved: dict[str, Any], as_json: bool) -> None:
    """Print a setting's new value, and what is still wrong with the saved file."""
    defaults = {key: spec.default for key, spec in specs().items()}
    value = _lookup(defaults | saved, name)
    problems = list(find_problems(saved).values())
    if as_json:
        print_json({"key": name, "value": value, "problems": problems})
        return

    if value is None:
        say(_("{key} is not set.").format(key=name))
    else:
        say(f"{name} = {as_toml(value)}")
    if problems:
        heading = _("Saved, but the file takes effect only when this is mended too:")
        warning = "\n".join([heading, *problems])
        click.echo(styled(warning, fg="yellow"), err=True)

"""`config`: show, get, set, unset, path and import."""

from contextlib import suppress
from typing import Any

import click

from ctxtray.cli.common import json_option, print_json, say, setup, styled
from ctxtray.errors import CtxtrayError, UsageError
from ctxtray.i18n import _, set_language
from ctxtray.paths import config_file
from ctxtray.settings.file import load_settings, mend_settings, read_values
from ctxtray.settings.spec import as_toml, from_text, item_from_text, plain, spec_for, specs
from ctxtray.settings.validation import find_problems
from ctxtray.text import one_line


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def config(ctx: click.Context, as_json: bool) -> None:
    """Show and change the settings. KEY is a setting, or TABLE.NAME for one entry of a table."""
    with suppress(UsageError):  # a broken file is what some of these commands are for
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
    spec = spec_for(key.partition(".")[0])
    if len(words) > 1 and spec.shape != "list":
        raise UsageError(
            _("{key} takes one value. Put quotes around a value with spaces.").format(key=key)
        )
    if "." in key:
        value = item_from_text(spec, words[0])
    elif len(words) > 1 and spec.holds == "folder":
        value = [item_from_text(spec, word) for word in words]
    else:
        value = from_text(spec, " ".join(words))
    _report(key, mend_settings({key: value}), as_json)


@config.command()
@click.argument("key")
@json_option
def unset(key: str, as_json: bool) -> None:
    """Return a setting to its default, or remove an unknown key."""
    if key not in read_values():
        _check_name(key)
    _report(key, mend_settings({key: None}), as_json)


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
    from ctxtray.connection.old_settings import (
        apply_import,
        describe_import,
        nothing_to_import,
        plan_import,
    )

    homes = setup()[1]
    if profile and not any((home.profiles / profile).is_dir() for home in homes):
        raise CtxtrayError(_("dsh has no profile named {profile}.").format(profile=profile))
    plan = plan_import(homes, profile=profile, overwrite=overwrite)
    if apply:
        apply_import(plan)
    if as_json:
        print_json({"applied": apply, "settings": plan})
        return
    if not plan:
        say(nothing_to_import())
        return
    for source in dict.fromkeys(found.source for found in plan):
        say(source, bold=True)
        for found in (found for found in plan if found.source == source):
            setting = one_line(f"{found.key} = {as_toml(found.value)}") + "  " if found.key else ""
            click.echo(
                f"  {setting}"
                + styled(
                    found.outcome(), fg="green" if found.changes else None, dim=not found.changes
                )
            )
    if apply:
        say(describe_import(plan))
    elif any(found.changes for found in plan):
        say(_("This is a preview. Add --apply to save."))
    if any(found.action == "keep" for found in plan):
        say(_("Add --overwrite to replace the values that you have set."))


def _check_name(name: str) -> None:
    key, dot, _entry = name.partition(".")
    if spec_for(key).shape != "table" and dot:
        raise UsageError(_("{key} is not a table, so it has no entries.").format(key=key))


def _lookup(values: dict[str, Any], name: str) -> Any:
    key, dot, entry = name.partition(".")
    value = values.get(key)
    return value.get(entry) if dot and isinstance(value, dict) else value


def _report(name: str, values: dict[str, Any], as_json: bool) -> None:
    value = _lookup({key: spec.default for key, spec in specs().items()} | values, name)
    problems = list(find_problems(values).values())
    if as_json:
        print_json({"key": name, "value": value, "problems": problems})
        return
    say(_("{key} is not set.").format(key=name) if value is None else f"{name} = {as_toml(value)}")
    if problems:
        warning = "\n".join(
            [_("Saved, but the file takes effect only when this is mended too:"), *problems]
        )
        click.echo(styled(warning, fg="yellow"), err=True)

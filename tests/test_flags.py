"""The command line's own words for the library's arguments, and options that are given twice."""

import warnings

import pytest
import typer

import bornlm
from bornlm.cli.app import make_app
from bornlm.fitting.progress import Progress


@pytest.fixture
def shown(command, monkeypatch):
    """How a command shows a message that the library raises."""

    def show(message, *arguments):
        def load(*_, **_options):
            raise bornlm.BornlmError(message)

        monkeypatch.setattr(bornlm, "load", load, raising=False)
        return command(*arguments).err.removeprefix("bornlm: error: ").removesuffix("\n")

    return show


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("raise `max_length`, or lower `n`", "raise --max-length, or lower -n"),
        ('use `format="csv"` with `column=NAME` (or `ids=True`)', "use --format csv with --column NAME (or --ids)"),
        ('train with `unit="char"` and `memory=8`', "train with --unit char and --memory 8"),
        ("try `learn_alpha=False` or `extra_states=0`", "try --fixed-alpha or --extra-states 0"),
        ("run `compile-lm` on the `text` file", "run `compile-lm` on the `text` file"),
        ('"a `ids` b" is no id; drop `ids`', '"a `ids` b" is no id; drop --ids'),
        ('""r` a" isn\'t \'`ids`\'; use `ids`, not "x"', '""r` a" isn\'t \'`ids`\'; use --ids, not "x"'),
        ("cannot read my `seed` model; set `seed`", "cannot read my `seed` model; set --seed"),
    ],
)
def test_errors_name_flags_and_leave_the_users_text(shown, message, expected):
    assert shown(message, "sample", "my `seed` model") == expected


def test_a_command_says_where_its_flag_has_another_name(shown):
    assert shown("set `space` and `weight=0.5`", "score", "model", "-") == "set --ngram-space and --mix 0.5"


def test_warnings_and_progress_name_flags_only_on_the_command_line(command, monkeypatch, capsys):
    def load(*_, **_options):
        warnings.warn("see `unique`", bornlm.BornlmWarning, stacklevel=1)
        Progress(shown=True).note("see `seed`")
        raise bornlm.BornlmError("stop")

    monkeypatch.setattr(bornlm, "load", load, raising=False)
    assert command("sample", "model").err.splitlines()[:2] == ["bornlm: see --unique", "see --seed"]
    Progress(shown=True).note("see `seed`")
    assert capsys.readouterr().err == "see `seed`\n"


def commands(group, *path):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, *path, name)
        else:
            yield [*path, name], command


def test_every_option_that_is_no_list_is_refused_when_given_twice(command):
    for path, definition in commands(typer.main.get_command(make_app(""))):
        for option in definition.params:
            if option.param_type_name == "option" and not option.multiple:
                value = [] if option.is_flag else ["1"]
                result = command(*path, option.opts[0], *value, [*option.opts, *option.secondary_opts][-1], *value)
                assert result.status == 2
                assert result.err.endswith("is given 2 times; give it once\n")
                assert option.opts[0] in result.err

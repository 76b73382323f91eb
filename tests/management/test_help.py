import re

import pytest
from django.core.management import get_commands, load_command_class

from accounting.management.base import Job, Needs
from hpcreport.program import Program
from tests.support.manual import PAGES, text_of

OURS = sorted(name for name, app in get_commands().items() if app in ("accounting", "scheduler"))
DJANGOS_OPTIONS = [
    "--settings=x",
    "--pythonpath=x",
    "--traceback",
    "--no-color",
    "--force-color",
    "--skip-checks",
    "--verbosity=2",
]


@pytest.fixture
def printed(capsys):
    def run(*arguments):
        Program(["hpcreport", *arguments]).execute()
        return capsys.readouterr().out

    return run


def test_the_help_has_a_line_for_each_command_of_ours_and_of_the_manual(printed):
    text = printed("--help")
    assert text == printed() == printed("help") == printed("-h")
    listed = re.findall(r"^  (\w+) +[A-Z].*\.$", text, re.MULTILINE)
    shown = {name for page in PAGES for name in re.findall(r"hpcreport (\w+)", text_of(page))}
    assert sorted(listed) == sorted({*OURS, *shown & get_commands().keys()})
    assert all(f"\n{job.value}:\n  " in text for job in Job)
    assert max(map(len, text.splitlines())) <= 100


def test_the_help_says_how_to_see_the_rest(printed):
    assert "`hpcreport help --commands`" in printed("--help")
    assert {*OURS, "dumpdata"} <= set(printed("help", "--commands").split())


@pytest.mark.parametrize("name", OURS)
def test_a_commands_help_has_its_summary_and_hides_djangos_options(name, printed):
    text, command = printed("help", name), load_command_class("accounting", name)
    assert command.summary in " ".join(text.split())
    assert [option for option in [*DJANGOS_OPTIONS, "--version"] if option.partition("=")[0] in text] == []


def test_djangos_options_still_work():
    parser = load_command_class("accounting", "reconcile").create_parser("hpcreport", "reconcile")
    options = parser.parse_args(DJANGOS_OPTIONS)
    assert (options.verbosity, options.traceback, options.settings) == (2, True, "x")


def test_only_commands_that_bring_data_or_serve_may_start_a_site():
    starting = {name for name in OURS if load_command_class("accounting", name).needs is Needs.TABLES}
    assert starting == {name for name in OURS if name.startswith(("load", "set"))} | {
        "allocate",
        "applypolicy",
        "quickstart",
        "serve",
    }


@pytest.mark.parametrize(("typed", "meant"), [("load", "loadaccounting"), ("statments", "statements")])
def test_a_misspelt_command_leads_to_one_that_the_help_lists(typed, meant, printed):
    with pytest.raises(SystemExit, match=f"Did you mean {meant}"):
        printed(typed)

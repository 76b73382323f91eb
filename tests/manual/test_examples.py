"""Every command that the manual shows is parsed and run, and the output beside it is the real one."""

import html
import re
import shlex
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, get_commands, load_command_class
from django.utils.html import strip_tags

from tests.manual import scenes
from tests.manual.reader import ELSEWHERE, Reader, runs_elsewhere
from tests.support.manual import FENCE, PAGES, assert_shown, examples_of, files_of, prose_of, text_of
from tests.support.processes import ROOT

# These tests run the pages' examples against amounts of their own. Here only those with output run.
BILLING_TESTS = {
    "docs/finance/corrections.md": "tests/billing::test_the_manuals_walk",
    "docs/finance/policy.md": "tests/billing::test_each_policy_of_the_manual",
}
FOR_USERS = [page for page in PAGES if page.count("/") == 2 or page in ("README.md", "docs/tour.md")]
PAGE_WITH_TABLE = re.compile(r"^`(/admin/\S+)`\n\n((?:\|.*\n)+)", re.MULTILINE)


@cache
def parser_of(name):
    return load_command_class(get_commands()[name], name).create_parser("hpcreport", name)


def spans():
    """The words of each piece of code within the manual's sentences and tables."""
    return sorted({tuple(span.split()) for page in PAGES for span in re.findall("`([^`]+)`", prose_of(page))})


def in_sentences():
    """The arguments of each `hpcreport` command in a sentence. tests/management covers the help."""
    found = (re.search(r"(?:^|\| )hpcreport (.*)", " ".join(span)) for span in spans())
    typed = (shlex.split(match[1]) for match in found if match)
    return [arguments for arguments in typed if not {"--help", "help"} & {*arguments}]


def in_blocks():
    units = (re.findall(r"^ExecStart=\S*/hpcreport (.*)", text_of(page), re.MULTILINE) for page in PAGES)
    return [
        *(arguments for page in PAGES for example in examples_of(page) for arguments in example.arguments),
        *(line.split() for lines in units for line in lines),
    ]


def test_every_command_is_parsed():
    assert len(in_blocks()) > 80
    for name, *arguments in in_blocks():
        parser_of(name).parse_args(arguments)
    for name, *arguments in in_sentences():
        parser = parser_of(name)
        # A sentence may give just a command's name.
        if arguments:
            parser.parse_args(arguments)


def test_a_sentence_gives_a_command_only_its_own_options():
    found = [
        (name, word)
        for name, *words in spans()
        if name in get_commands()
        for word in words
        if word[:2] == "--"
    ]
    assert found
    assert [(name, word) for name, word in found if word not in parser_of(name)._option_string_actions] == []


def test_no_command_hides_in_a_block_of_another_kind():
    for page in PAGES:
        outputs = [example.output for example in examples_of(page)]
        others = [
            code for _, kind, code in FENCE.findall(text_of(page)) if kind != "sh" and code not in outputs
        ]
        assert not re.search(r"(^|[|$] )hpcreport \w", "".join(others), re.MULTILINE), page


def test_what_is_left_to_other_tests_is_shown_and_has_its_test():
    shown = [" ".join(arguments) for arguments in [*in_blocks(), *in_sentences()]]
    assert [name for name in ELSEWHERE if not any(line.startswith(name) for line in shown)] == []
    for test in [*ELSEWHERE.values(), *BILLING_TESTS.values()]:
        place, name = test.split("::")
        files = [ROOT / place] if place.endswith(".py") else (ROOT / place).rglob("*.py")
        assert any(f"def {name}" in file.read_text() for file in files), test


@pytest.mark.full
@pytest.mark.parametrize("path", [path for path in FOR_USERS if examples_of(path)])
def test_a_pages_examples_run_and_print_what_it_shows(path, start_at, monkeypatch):
    start_at(scenes.STARTS_BEFORE.get(path, "end"))
    for name, content in files_of(path).items():
        Path(name).write_text(content)
    scenes.set_up(path, reader := Reader())
    with scenes.PIPED.open() as piped:
        monkeypatch.setattr("sys.stdin", piped)
        for example in examples_of(path):
            if example.output:
                assert_shown(example.output, reader.follow(example))
            elif path not in BILLING_TESTS:
                reader.follow(example)


def test_only_the_pages_for_users_have_commands_in_blocks():
    assert {page for page in PAGES for example in examples_of(page) if example.arguments} <= set(FOR_USERS)


def is_whole(arguments):
    """Tell a command that can be typed from a mere mention of one."""
    if len(arguments) > 1:
        return True
    with suppress(CommandError):
        parser_of(arguments[0]).parse_args([])
        return get_commands()[arguments[0]] == "accounting"
    return False


@pytest.mark.full
def test_the_commands_in_sentences_run(start_at, monkeypatch):
    start_at()
    scenes.add_source("NAME")
    commands = [each for each in in_sentences() if is_whole(each) and not runs_elsewhere(each)]
    assert ["pruneplans"] in commands
    with scenes.TOUR_JOBS.open() as piped:
        monkeypatch.setattr("sys.stdin", piped)
        for arguments in commands:
            Reader().hpcreport(*arguments)


@pytest.mark.full
def test_the_tables_below_an_address_are_what_a_leader_sees_there(start_at, client):
    start_at()
    client.force_login(User.objects.get(username="ada"))
    shown = [found for page in PAGES for found in PAGE_WITH_TABLE.findall(text_of(page))]
    assert len(shown) > 3
    for address, table in shown:
        rows = [
            [
                html.unescape(strip_tags(cell)).strip()
                for cell in re.findall(r"<t[dh]\b.*?</t[dh]>", row, re.DOTALL)
            ]
            for row in re.findall(r"<tr\b.*?</tr>", client.get(address, follow=True).text, re.DOTALL)
        ]
        heading, _, *body = (line.strip("| ").split(" | ") for line in table.splitlines())
        # The manual may leave out the last columns.
        rows = [row[: len(heading)] for row in rows]
        assert heading in rows, address
        assert rows[rows.index(heading) + 1 :][: len(body)] == body, address


@pytest.mark.parametrize(
    ("shown", "fits"),
    [("a 1\nb\n", True), ("a …\n…\n", True), ("a 2\nb\n", False), ("a 1\n", False), ("a 1\n…\nb\n", False)],
)
def test_output_is_compared_whole(shown, fits):
    if fits:
        assert_shown(shown, "a 1 \nb\n")
    else:
        with pytest.raises(AssertionError):
            assert_shown(shown, "a 1 \nb\n")

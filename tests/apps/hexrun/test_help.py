"""`hexrun --help` lists the commands, and `hexrun COMMAND --help` is about that command alone."""

import re
import shlex

import pytest

from support.command import ROOT

# An option that each command has, and one that only other commands have.
COMMANDS = {
    "run": ("--expect", "--runs"),
    "inspect": ("--shape", "--device"),
    "explain": ("--dot", "--timeout"),
    "verify": ("--tolerance", "--expect"),
    "bench": ("--requests", "--top"),
    "tune": ("--cache-dir", "--isolate"),
    "compile": ("--buckets", "--isolate"),
    "calibrate": ("--samples", "--fetch"),
    "conform": ("--junit", "--model"),
    "init": ("--then", "--threads"),
    "serve": ("--port", "--input"),
    "devices": ("--plugin", "--model"),
    "plugins": ("--plugin-dir", "--device"),
    "ops": ("--json", "--config"),
}


def flags_in(help_text):
    return re.findall(r"^  (--[a-z-]+)", help_text, re.MULTILINE)


def test_the_overview_lists_the_commands_and_the_plain_run(hexrun):
    overview = hexrun("--help").stdout
    assert re.findall(r"^  ([a-z]+)  +[A-Z]", overview, re.MULTILINE) == list(COMMANDS)
    assert "hexrun --model PATH" in overview
    assert flags_in(overview) == []
    assert hexrun("-h").stdout == overview


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_s_help_is_its_own(hexrun, command):
    own, foreign = COMMANDS[command]
    shown = hexrun(command, "--help").stdout
    usage, description, *_ = shown.split("\n\n")
    flags = flags_in(shown)
    assert usage.startswith(f"Usage: hexrun {command} ")
    assert description.endswith(".")
    assert own in flags and foreign not in flags
    assert len(flags) == len(set(flags))
    assert "Commands:" not in shown
    assert max(map(len, shown.splitlines())) <= 100
    assert f"'hexrun {command}' has no option '{foreign}'" in hexrun.fails(2, command, foreign, 1)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_s_example_is_a_command_line_that_it_accepts(hexrun, command):
    example = hexrun(command, "--help").stdout.split("\nExample:\n")[1].splitlines()[0]
    program, *words = shlex.split(example)
    assert program == "hexrun"
    assert words[0] == command or (command == "run" and words[0].startswith("--"))
    typed = {word for word in words if word.startswith("--")}
    assert typed <= set(flags_in(hexrun(command, "--help").stdout))


def test_help_after_the_options_of_a_plain_run_is_that_of_run(hexrun):
    assert hexrun("--model", "m", "--help").stdout == hexrun("run", "--help").stdout


def test_the_help_shows_the_default_that_is_used(hexrun):
    assert re.search(r"--warmup N .*\(default:\s+3\)", hexrun("bench", "-h").stdout, re.DOTALL)
    cases = hexrun.json("conform", "--device", "ref", "--case", "iota-*")["cases"]
    assert f"(default: {len(cases)})" in " ".join(hexrun("conform", "-h").stdout.split())


def test_the_reference_has_every_option(hexrun):
    page = (ROOT / "docs" / "reference" / "cli.md").read_text()
    flags = {flag for command in COMMANDS for flag in flags_in(hexrun(command, "--help").stdout)}
    assert flags - set(re.findall(r"`(--[a-z-]+)", page)) == set()


def test_a_mistyped_command_or_option_gets_a_suggestion(hexrun):
    assert "did you mean 'bench'?" in hexrun.fails(2, "bnch")
    assert "did you mean '--threads'?" in hexrun.fails(2, "--model", "m", "--thread", 2)


def test_the_version(hexrun):
    assert hexrun("--version").stdout.startswith("hexrun 0.")

import pytest

import orchestra
from orchestra.cli import build_parser, main


def printed(capsys, flag):
    with pytest.raises(SystemExit) as ended:
        main([flag])
    assert ended.value.code == 0
    return capsys.readouterr().out


def test_version(capsys):
    assert printed(capsys, "--version") == f"orchestra {orchestra.__version__}\n"


def test_help_lists_every_command_once_in_a_group(capsys):
    (commands,) = (action.choices for action in build_parser()._actions if action.dest == "command")
    groups = printed(capsys, "--help").partition("answer questions:")[2]
    assert sorted(line.split()[0] for line in groups.splitlines() if line.startswith("  ")) == sorted(commands)

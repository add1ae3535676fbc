"""The `corrsieve` command: parsing and printing only.

Each command is a function in a module of its own, and takes the option groups of `options`. Heavy
libraries are imported inside those functions, so that `--help` answers at once.
"""

from collections.abc import Callable

from corrsieve.cli.app import run
from corrsieve.cli.demo import demo
from corrsieve.cli.drop import drop
from corrsieve.cli.groups import groups
from corrsieve.cli.pairs import pairs
from corrsieve.cli.redundancy import redundancy
from corrsieve.cli.report import report
from corrsieve.cli.treelets import treelets

COMMANDS: list[Callable[..., None]] = [
    demo,
    pairs,
    redundancy,
    groups,
    drop,
    treelets,
    report,
]


def main(arguments: list[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    run(COMMANDS, arguments)

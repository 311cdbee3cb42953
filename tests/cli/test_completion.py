"""Tab completion, in the real shells on a terminal."""
import pytest

from harness.paths import BUILD, ROOT
from harness.terminal import Terminal

SETUP = {
    "bash": (["bash", "--norc"], f". {ROOT}/packaging/cudabox.bash"),
    "zsh": (["zsh", "-f"], f"mkdir f; cp {ROOT}/packaging/cudabox.zsh f/_cudabox; "
                           "fpath+=$PWD/f; autoload compinit; compinit -u -D"),
}


@pytest.mark.parametrize("shell", SETUP)
def test_commands_options_values_and_files_complete(project, shell):
    app = project(seed=False)
    app.command, setup = SETUP[shell]
    with Terminal(app, env={"PATH": f"{BUILD}:/usr/bin:/bin", "HOME": app.dir}) as terminal:
        terminal.type(f"{setup}; echo ready:$((6 * 7))\n")
        terminal.expect("ready:42")
        terminal.type("cudabox ru\t--isol\tpa\t--fail-f\trecipe.i\t\x01printf '<%s>' \n")
        terminal.expect("<cudabox><run><--isolation><paths><--fail-fast><recipe.ini>")
        terminal.type("cudabox en\t--modu\t\x01printf '<%s>' \n")
        terminal.expect("<cudabox><env><--modulefile>")
        terminal.type("cudabox exe\t--onl\ta -- sha256su\trecipe.i\t\x01printf '<%s>' \n")
        terminal.expect("<cudabox><exec><--only><a><--><sha256sum><recipe.ini>")

"""The tutorial's commands run as they are written, and print what it shows."""

import contextlib
import io
import re
import shlex
import shutil
import subprocess

from places import ROOT, reference_data
from processes import COMMAND, PATIENCE

TUTORIAL = ROOT / "docs" / "tutorial.md"
TABLE = "bench/venturelli/2021_02_19_MultifunctionalDynamicData.csv"


def test_the_tutorial_gives_what_it_shows(server, tmp_path, monkeypatch):
    (server.folder / TABLE).parent.mkdir(parents=True)
    shutil.copy(reference_data(TABLE), server.folder / TABLE)
    (folder := tmp_path / "empty").mkdir()
    monkeypatch.chdir(folder)
    # The download comes from the test's own server.
    shell = f"""set -e; metalica-grid() {{
        if [ "$1" = fetch ]; then set -- "$@" --mirror {server.url}; fi; {shlex.join(COMMAND)} "$@"
    }}\n"""
    page, names, printed = TUTORIAL.read_text("utf-8"), {}, ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "sh":
            words = ["bash", "-c", shell + block]
            printed = subprocess.check_output(words, text=True, timeout=PATIENCE)
        elif language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(block, names)
            printed = output.getvalue()
        else:
            shown = (re.escape(" ".join(part.split())) for part in block.split("...\n"))
            assert re.search(".*".join(shown), " ".join(printed.split())), printed
    images = re.findall(r"\]\(tutorial/(.*)\)", page)
    assert sorted(images) == sorted(path.name for path in folder.glob("*.png")) != []
    assert server.asked == [TABLE] and (folder / "results" / "report.html").exists()

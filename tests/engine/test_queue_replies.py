"""Scripts that answer in the form of PBS Pro, Torque and LSF, which the tests cannot start."""

import os

import pytest

import metalica_grid as mg
from metalica_grid.engine.clusters.batch import SYSTEMS

# The jobs are 1 (running), 2 (waiting), 3 (held), 4 (waiting for job 1) and 5 (finished).
# PBS Pro and LSF also have 6 (suspended).
QSELECT = """
[[ $1 == -N && $3 == -s ]] || exit 2
[[ $4 =~ ^[{states}]+$ ]] || {{ echo "qselect: illegal -s value" >&2; exit 2; }}
[[ $2 == mg-a ]] || exit 0
for job in {jobs}; do [[ $4 != *${{job:1}}* ]] || echo "${{job:0:1}}.head.example.org"; done
"""
PBS = {
    "qsub": '[[ -z $PBS_DPREFIX ]] && echo "7.head.example.org"',
    "qstat": """
echo "Job Id: $2.head.example.org"
echo "    Job_Name = mg-a"
case $2 in
    2) printf '    comment = Not Running: Insuff\\n\\ticient amount of resource: ncpus\\n' ;;
    3) echo "    Hold_Types = s"; echo "    comment = job held, too many failed attempts to run" ;;
    4) echo "    depend = afterok:1.head.example.org"; echo "    Hold_Types = s" ;;
esac
""",
}
LSF = {
    "bsub": '[[ -v BSUB_QUIET ]] || echo "Job <7> is submitted to default queue <normal>."',
    "bjobs": """
case "$*" in
    *"-J mg-a -o jobid") printf '%s\\n' 1 2 3 4 6 ;;
    *"-J mg-a -o jobid stat") printf '%s\\n' "1 RUN" "2 PEND" "3 PSUSP" "4 PEND" "6 SSUSP" ;;
    *"-J "*) echo "Job <$3> is not found" >&2; exit 255 ;;
    *" 2") echo "PEND Not enough job slot(s): 4 hosts;" ;;
    *" 3") echo "PSUSP Job was suspended by the user while pending;" ;;
esac
""",
}
SITES = {
    "pbs-pro": PBS | {"qselect": QSELECT.format(states="BEFHMQRSTUWX", jobs="1R 2Q 3H 4H 5F 6S")},
    "torque": PBS | {"qselect": QSELECT.format(states="CEHQRTW", jobs="1R 2Q 3H 4H 5C")},
    "lsf": LSF,
}


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def write(commands):
        for name, script in commands.items():
            (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
            (tmp_path / name).chmod(0o755)

    return write


@pytest.mark.parametrize(
    ("site", "scheduler", "live", "waiting", "held"),
    [
        ("pbs-pro", "pbs", "12346", "Insufficient amount", "too many failed attempts"),
        ("torque", "pbs", "1234", "Insufficient amount", "too many failed attempts"),
        ("lsf", "lsf", "12346", "Not enough job slot", "suspended by the user"),
    ],
)
def test_replies_are_understood(install, monkeypatch, site, scheduler, live, waiting, held):
    install(SITES[site])
    monkeypatch.setenv("PBS_DPREFIX", "#MINE")
    monkeypatch.setenv("BSUB_QUIET", "1")
    system = SYSTEMS[scheduler]
    system.test("", "mg-new")
    assert system.submit("", "mg-a") == "7"
    assert (system.queued("mg-a"), system.queued("mg-b")) == (set(live), set())
    assert system.held("mg-a", live) == {"3"}
    assert waiting in system.why_waiting("2")
    assert held in system.why_waiting("3")


@pytest.mark.parametrize(
    ("scheduler", "program", "complaint"),
    [("pbs", "qselect", "cannot connect to server"), ("lsf", "bjobs", "lsf.conf not found")],
)
def test_a_queue_that_cannot_be_read_is_not_taken_for_empty(install, scheduler, program, complaint):
    install({program: f"echo {complaint} >&2; exit 255"})
    with pytest.raises(mg.ClusterError, match=complaint):
        SYSTEMS[scheduler].queued("mg-a")


def test_a_refused_cancellation_matters_only_if_jobs_are_left(install, tmp_path):
    refusal = "echo 'qdel: Unknown Job Id' >&2; exit 153"
    install({"qselect": f"[[ -f {tmp_path}/gone ]] || echo 1.head", "qdel": refusal})
    with pytest.raises(mg.ClusterError, match="Unknown Job Id"):
        SYSTEMS["pbs"].cancel_all("mg-a")
    install({"qdel": f"touch {tmp_path}/gone; {refusal}"})
    assert SYSTEMS["pbs"].cancel_all("mg-a") == 1

"""What a second run reuses, and what it computes again."""

import xarray as xr
from cohorts import assert_same_cube, loaded, write_study
from grid_runs import GRID, edited, network_blocks

import metalica_grid as mg
from metalica_grid.io.folder.layout import Folder


def saved(results):
    """Every task file, with what would change if it were written again."""
    return {path.name: path.stat().st_mtime_ns for path in Folder(results.path).tasks.iterdir()}


def test_widening_computes_only_the_new_blocks_and_equals_a_fresh_run(run):
    before = saved(run())
    wider = GRID.replace("[0.01, 0.1]", "[0.01, 0.1, 0.05]").replace("= 60", "= 110")
    results = run(wider)
    after = saved(results)
    assert before.items() <= after.items()
    # Two subsets: six subjects at the new alpha, and two more blocks for each max_parents.
    assert len(after) - len(before) == 2 * (6 + 2 * 2)
    assert_same_cube(results, run(wider, out="fresh"))


def test_a_rerun_with_nothing_to_do_starts_no_cluster(run, capsys):
    first = run()
    again = mg.run(mg.load_study(first.path.parent / "in" / "study.toml"), first.path)
    assert "0 tasks to run" in (printed := capsys.readouterr().err)
    assert "Dashboard" not in printed
    assert_same_cube(first, again)


def nudged(table):
    table.loc[5, "metabolite_1$metabolite"] += 0.01
    return table


def test_changed_input_is_never_answered_from_old_results(run):
    first = run()
    before, old = saved(first), loaded(run(out="copy"))
    changed = run(cohort=edited(nudged))
    kept = saved(changed).items() & before.items()
    assert 0.4 < len(kept) / len(before) < 0.6  # T holds no metabolite, and is reused
    assert_same_cube(changed, run(out="fresh", cohort=edited(nudged)))
    assert not loaded(changed)["dbn"].weight.equals(old["dbn"].weight)
    # Results that were opened earlier still give the earlier answer.
    xr.testing.assert_identical(loaded(first)["dbn"], old["dbn"])


def test_another_seed_mask_or_step_is_computed_anew(run, client, tmp_path):
    dbn = '[grid]\nomics = "T"\n[methods.dbn]\nbootstraps = 5\nconstraint = "a"\n[constraints.a]\n'
    study = write_study(tmp_path / "in", dbn)
    study.write_text("seed = 2\n" + study.read_text())
    other_seed, gap = mg.load_study(study), edited(lambda table: table.drop(index=7))
    runs = [
        run(dbn),
        run(dbn + 'lagged = ["taxa -> taxa"]'),
        mg.run(other_seed, tmp_path / "out", client=client),
        run(dbn, cohort=gap),
        run(dbn + "[preprocess]\nstep = 1.5", cohort=gap),
    ]
    assert len({results.cube["dbn"].fingerprint.item() for results in runs}) == len(runs)


def test_a_damaged_task_file_is_computed_again(run):
    first = run()
    truncated, flipped, *_ = network_blocks(first.path.parent / "in" / "study.toml", first.path)
    truncated.write_bytes(truncated.read_bytes()[:100])
    content = bytearray(flipped.read_bytes())
    content[content.index(b".npy") + 40] ^= 0xFF  # in an array: an archive also has unused bytes
    flipped.write_bytes(content)
    before, again = saved(first), run()
    assert {name for name, _ in saved(again).items() - before.items()} == {
        truncated.name,
        flipped.name,
    }
    assert_same_cube(first, again)

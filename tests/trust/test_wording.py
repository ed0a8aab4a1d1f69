"""What the commands tell a person about contradictions and signatures."""

import pytest


def test_rank_marks_a_contradicted_run_among_the_excluded(world, cli):
    world.trust("ada")
    contradicted, plain = world.run(1000), world.run(1000, label="other")
    world.rerun(3000, "ada")
    world.retract(contradicted), world.retract(plain)
    rows = {row.split()[0]: row.split()[2:] for row in cli("rank", plain).out.split("Excluded\n")[1].splitlines()}
    assert rows == {contradicted[7:19]: ["RETRACTED", "contradicted"], plain[7:19]: ["RETRACTED"]}


@pytest.mark.parametrize("how", ["retracted", "superseded"])
def test_signing_a_corrected_run_says_that_it_counts_for_nothing(world, how):
    world.trust("ada"), world.trust("max", "maintainer")
    run = world.run()
    world.retract(run, "max") if how == "retracted" else world.supersede(run, world.run(), "max")
    signed = world.sign(run, "ada")
    assert (signed.counts, signed.why) == (False, f"the run is {how}")


@pytest.mark.parametrize(
    ("claimed", "found", "status", "words"),
    [(1000, 3000, "passed", "differs by +200.0%"), (0, 3000, "passed", "is worse"), (1, None, "timeout", "as timeout")],
)
def test_a_contradiction_says_what_the_controlled_run_found(world, claimed, found, status, words):
    world.trust("ada")
    run = world.run(claimed)
    world.rerun(found, "ada", status=status)
    assert next(each for each in world.store.audit(run).findings if each.code == "CONTRADICTED").message.endswith(words)

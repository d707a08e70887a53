import numpy as np
import pytest
from buscarpy import calculate_h0

from marklearn.errors import InputError
from marklearn.screening import Decision
from marklearn.screening.simulation import Truth, simulate
from marklearn.screening.stopping import Progress


def decided(flags, drawn="ranked"):
    return [Decision(0, bool(flag), drawn) for flag in flags]


def dry_after(found, dry, drawn="ranked"):
    return decided([1] * found) + decided([0] * dry, drawn)


def review(shifts, total, seed):
    """Simulate a ranking that adds `shifts` to the relevant documents' random scores."""
    scores = np.random.default_rng(seed).normal(size=total)
    scores[: len(shifts)] += shifts
    order, truth = np.argsort(-scores), Truth(np.arange(total) < len(shifts), [()] * total)
    return simulate(lambda _: order, truth, [], seed)


@pytest.mark.parametrize("seed", range(10))
def test_p_value_is_buscarpys(seed):
    generator = np.random.default_rng(seed)
    flags = generator.random(300) < 0.7 * np.exp(-np.arange(300) / generator.uniform(10, 200))
    missing = int(flags.sum() / 0.9 + 1) - flags.sum()
    expected = calculate_h0(flags.astype(int), 400, 0.9)
    assert Progress(decided(flags), 400).p_value(missing) == pytest.approx(expected)


def test_good_ranking_stops_at_the_very_document_where_buscarpy_does():
    run = review([4] * 45, 300, seed=0)
    flags = run.relevant.astype(int)
    assert calculate_h0(flags[: run.stopped_at], 300) < 0.05
    assert calculate_h0(flags[: run.stopped_at - 1], 300) >= 0.05


@pytest.mark.parametrize("dry", range(0, 960, 80))
def test_signal_agrees_with_the_bound_that_is_shown(dry):
    progress = Progress(dry_after(40, dry), 1000)
    assert progress.is_reached == (progress.recall_bound >= 0.95)
    assert f"At least {int(100 * progress.recall_bound)}% " in progress.statement


def test_documents_that_a_person_picked_are_no_evidence_about_the_rest():
    assert Progress(dry_after(40, 700), 1000).is_reached
    assert not Progress(dry_after(40, 700, "chosen"), 1000).is_reached


def test_skipped_documents_count_as_relevant_and_not_found():
    progress = Progress(dry_after(40, 950), 1000, skipped=10)
    assert progress.recall_bound == 0.8
    assert not progress.is_reached
    assert progress.sample_size is None


def test_nothing_found_gives_no_bound_until_all_is_read():
    progress = Progress(dry_after(0, 990), 1000)
    assert (progress.is_reached, progress.estimate, progress.sample_size) == (False, None, None)
    assert "no bound" in progress.statement
    assert Progress(dry_after(0, 1000), 1000).is_reached


def test_random_draws_begin_only_after_a_long_dry_stretch_and_end_at_the_signal():
    wanted = [Progress(dry_after(40, dry), 1000).needs_random_draw for dry in (100, 300, 700)]
    assert wanted == [False, True, False]


def test_ranking_that_random_draws_catch_out_is_no_longer_trusted():
    before, after = dry_after(100, 200), decided([0] * 300, "random")
    assert Progress(before + decided([1] * 3) + after, 1000).is_reached
    assert not Progress(before + decided([1] * 3, "random") + after, 1000).is_reached


def test_sample_of_the_stated_size_is_just_enough_on_a_large_pile():
    start = dry_after(1000, 2000)
    size = Progress(start, 100_000).sample_size
    assert size < 10_000
    for drawn, is_enough in ((size - 1, False), (size, True)):
        progress = Progress(start + decided([0] * drawn, "random"), 100_000)
        assert (progress.sample_bound >= 0.95) == is_enough


def test_sample_bound_holds_at_every_look_however_much_the_ranking_buried():
    overstated = 0
    for seed in range(200):
        rest = np.random.default_rng(seed).permutation(np.arange(100) < 4)
        looks = [rest[:place] for place in np.flatnonzero(rest)]
        overstated += any(
            Progress(decided([1] * 40) + decided(seen, "random"), 140).sample_bound
            > (40 + seen.sum()) / 44
            for seen in looks
        )
    assert overstated <= 10


def test_estimate_follows_finds_that_thin_out():
    reviews = np.random.default_rng(0).random((20, 3000)) < (1 + np.arange(3000) / 400) ** -3
    estimates = [Progress(decided(flags[:500]), 3000).estimate for flags in reviews]
    assert np.mean(estimates) == pytest.approx(reviews[:, 500:].sum(axis=1).mean(), rel=0.25)


@pytest.mark.parametrize("target", [0, 95, float("nan")])
def test_recall_must_be_a_share(target):
    with pytest.raises(InputError, match="Give a share"):
        Progress([], 10, target)


@pytest.mark.slow
@pytest.mark.parametrize(
    "shifts",
    [[2.5] * 25, [0] * 25, [-1] * 25, [4] * 20 + [-6] * 5],
    ids=["good", "useless", "inverted", "buries a fifth"],
)
def test_rule_watched_all_along_stops_short_in_at_most_one_review_of_twenty(shifts):
    recalls = np.array([review(shifts, 100, seed).recall_at_stop for seed in range(250)])
    assert (recalls < 0.95).mean() <= 0.05

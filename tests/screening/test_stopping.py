import math
from itertools import combinations, product

import numpy as np
import pytest

from marklearn.errors import InputError
from marklearn.screening import Decision
from marklearn.screening.sampling import ALPHA, most_missing, samples_of
from marklearn.screening.simulation import Reviewer, Truth, simulate
from marklearn.screening.stopping import Progress


def decided(*runs):
    """Decisions on the first positions, from runs of (verdicts, how they were drawn)."""
    flat = [(flag, drawn) for flags, drawn in runs for flag in flags]
    return [
        Decision(position, flag if flag is None else bool(flag), drawn)
        for position, (flag, drawn) in enumerate(flat)
    ]


def dry_after(found, dry, drawn="random"):
    return decided(([1] * found, "ranked"), ([0] * dry, drawn))


def review(shifts, total, seed):
    """Simulate a ranking that adds `shifts` to the relevant documents' random scores."""
    scores = np.random.default_rng(seed).normal(size=total)
    scores[: len(shifts)] += shifts
    order, truth = np.argsort(-scores), Truth(np.arange(total) < len(shifts), [()] * total)
    return simulate(lambda _: order, truth, [], seed)


@pytest.mark.parametrize("target", [0.6, 0.8, 0.95])
@pytest.mark.parametrize("relevant", [1, 2, 4])
def test_ratio_of_the_true_count_has_a_mean_of_at_most_one(relevant, target):
    """Every order of three draws, a ranked find where there is one, and two more draws."""
    total = 0.0
    for first, second in product(product([0, 1], repeat=3), product([0, 1], repeat=2)):
        left, size, chance, runs = relevant, 9, 1.0, [([1] * 4, "ranked")]
        for flags in (first, second):
            for flag in flags:
                chance *= max(left if flag else size - left, 0) / size
                left, size = left - flag, size - 1
            runs.append((flags, "random"))
            if flags is first:
                runs.append(([left > 0], "ranked"))
                left, size = left - (left > 0), size - 1
        if chance:
            (sample,) = samples_of(decided(*runs), np.zeros(13, dtype=int))
            total += chance * math.exp(sample.log_ratios(target)[left])
    assert 0.8 < total <= 1 + 1e-9


@pytest.mark.parametrize("seed", range(20))
def test_bound_after_updates_is_the_worst_spread_of_misses_over_the_searches(seed):
    generator, joined, decisions = np.random.default_rng(seed), [], []
    for size in generator.integers(8, 30, 3):
        joined += [len(decisions)] * size
        unread = sorted(set(range(len(joined))) - {each.position for each in decisions})
        for position in generator.permutation(unread)[: generator.integers(1, len(unread))]:
            decisions.append(Decision(position, bool(generator.random() < 0.1), "random"))
    samples = samples_of(decisions, np.array(joined))
    ratios = [each.log_ratios(0.8) for each in samples]
    possible = [
        sum(spread)
        for spread in product(*(range(each.added + 1) for each in samples))
        if sum(own[count] for own, count in zip(ratios, np.cumsum(spread), strict=True))
        < -math.log(ALPHA)
    ]
    assert most_missing(samples, 0.8) == max(possible)


def test_chance_of_stopping_short_is_exactly_within_one_in_twenty_and_not_far_below():
    """Two relevant documents are buried among 60, and missing both breaks the target."""
    start = dry_after(30, 0)
    size = Progress(start, [0] * 90).sample_size
    pairs = [*combinations(range(60), 2)]
    assert 0.035 < sum(min(pair) >= size for pair in pairs) / len(pairs) <= 0.05


@pytest.mark.parametrize("dry", range(0, 960, 80))
def test_signal_agrees_with_the_bound_that_is_shown(dry):
    progress = Progress(dry_after(40, dry), [0] * 1000)
    assert progress.is_reached == (progress.recall_bound >= 0.95)
    assert f"At least {int(100 * progress.recall_bound)}% " in progress.statement


@pytest.mark.parametrize("drawn", ["ranked", "chosen"])
def test_only_random_draws_are_evidence_about_the_rest(drawn):
    assert Progress(dry_after(40, 700), [0] * 1000).is_reached
    assert Progress(dry_after(40, 700, drawn), [0] * 1000).recall_bound == 40 / 300


def test_records_added_to_a_finished_review_count_as_missed_until_they_are_read():
    finished, joined = dry_after(100, 500), [0] * 1000 + [600] * 30
    progress = Progress(finished, joined)
    assert progress.recall_bound <= 100 / 130
    assert (progress.next_step, progress.added.tolist()) == ("added", [*range(1000, 1030)])
    assert progress.estimate is None
    update = [Decision(1000 + place, place < 20) for place in range(30)]
    assert Progress(finished + update, joined).next_step == "stop"


def test_large_update_is_ranked_and_then_sampled_afresh():
    relevant = np.isin(np.arange(2000), [*range(100), *range(500, 600)])
    order = np.argsort(~relevant, kind="stable")
    reviewer = Reviewer(lambda _: order, Truth(relevant, [()] * 2000))
    reviewer.add(500)
    reviewer.read_to_signal()
    first = len(reviewer.decisions)
    reviewer.add(1500)
    reviewer.read_to_signal()
    later = reviewer.decisions[first:]
    assert all(each.relevant for each in later[:100])
    assert later[-1].drawn == "random"
    assert len(later) < 800


def test_record_that_was_passed_over_holds_up_the_signal_and_comes_next():
    def progress(verdict, dry):
        runs = ([1] * 100 + [verdict], "ranked"), ([0] * dry, "random")
        return Progress(decided(*runs), [0] * 1000)

    needed = progress(0, 0).sample_size
    assert progress(0, needed).is_reached
    assert progress(None, needed - 1).next_step in ("ranked", "random")
    for dry in (needed, 800):
        held = progress(None, dry)
        assert (held.is_reached, held.next_step, held.waiting) == (False, "waiting", [100])
        assert held.most_missing > progress(0, dry).most_missing


def test_record_that_is_opened_after_the_signal_leaves_it_standing():
    runs = ([1] * 40, "ranked"), ([0] * 700, "random"), ([None], "ranked")
    assert Progress(decided(*runs), [0] * 1000).is_reached


def test_last_records_that_are_skipped_are_led_to():
    assert Progress(decided(([1, 0, None], "ranked")), [0] * 3).next_step == "waiting"


@pytest.mark.parametrize("target", [0.95, 1])
def test_all_are_never_claimed_while_any_is_unread(target):
    progress = Progress(dry_after(10, 989), [0] * 1000, target)
    assert progress.statement.startswith("At least 99% ")
    assert progress.is_reached == (target < 1)


def test_nothing_found_gives_no_bound_until_all_is_read():
    progress = Progress(dry_after(0, 990), [0] * 1000)
    assert (progress.is_reached, progress.estimate, progress.sample_size) == (False, None, None)
    assert "no bound" in progress.statement
    assert Progress(dry_after(0, 1000), [0] * 1000).is_reached


def test_draws_begin_after_a_dry_stretch_and_a_find_returns_to_the_ranking():
    def step(*runs):
        return Progress(decided(([1] * 40, "ranked"), *runs), [0] * 1000).next_step

    assert step(([0] * 20, "ranked")) == "ranked"
    assert step(([0] * 300, "ranked")) == "random"
    assert step(([0] * 300, "ranked"), ([0, 1], "random")) == "ranked"


def test_sample_of_the_stated_size_is_just_enough_on_a_large_pile():
    size = Progress(dry_after(1000, 0), [0] * 100_000).sample_size
    assert size < 6000
    for drawn, is_enough in ((size - 1, False), (size, True)):
        assert Progress(dry_after(1000, drawn), [0] * 100_000).is_reached == is_enough


@pytest.mark.parametrize("shift", [4, 1.5])
def test_simulation_does_what_the_rule_says_after_every_document(shift):
    run = review([shift] * 45, 250, seed=1)
    steps = [Progress(run.decisions[:n], [0] * 250).next_step for n in range(run.stopped_at + 1)]
    assert steps == [*(each.drawn for each in run.decisions[: run.stopped_at]), "stop"]


def test_estimate_follows_finds_that_thin_out():
    reviews = np.random.default_rng(0).random((20, 3000)) < (1 + np.arange(3000) / 400) ** -3
    estimates = [Progress(decided((it[:500], "ranked")), [0] * 3000).estimate for it in reviews]
    assert np.mean(estimates) == pytest.approx(reviews[:, 500:].sum(axis=1).mean(), rel=0.25)


@pytest.mark.parametrize("target", [0, 95, float("nan")])
def test_recall_must_be_a_share(target):
    with pytest.raises(InputError, match="Give a share"):
        Progress([], [0] * 10, target)


@pytest.mark.slow
@pytest.mark.parametrize(
    "shifts",
    [[0] * 25, [4] * 20 + [-6] * 5, [4] * 94 + [-6] * 6],
    ids=["useless", "buries a fifth", "buries 6 of 100"],
)
def test_rule_watched_all_along_stops_short_in_at_most_one_review_of_twenty(shifts):
    recalls = np.array([review(shifts, 200, seed).recall_at_stop for seed in range(300)])
    assert (recalls < 0.95).mean() <= 0.05

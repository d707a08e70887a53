"""The study's answer in words, and how its conditions differ from the paper's."""

from dataclasses import dataclass
from itertools import takewhile

from marklearn.learners.settings import LearnerSettings
from marklearn.study.method_table import AUTO_PLAIN, METHODS, STUDENT, STUDENTS
from marklearn.study.protocol.statistics import Needed, gains
from marklearn.study.report import published as paper
from marklearn.study.report.findings import Findings, Group
from marklearn.study.report.formatting import gain_verdict, listed

_SMALL_TEST_SET = 100


@dataclass(frozen=True)
class Worth:
    """The plain labels that match the accuracy of `budget` highlighted documents."""

    budget: float
    plain: Needed
    # The largest budget of plain labels that the tests show it to beat. None if they show no gain.
    beaten: float | None

    @property
    def ratio(self) -> float:
        return self.plain.documents / self.budget

    def __str__(self) -> str:
        shown = f"{self.plain.relation} {self.ratio:.1f}".removeprefix("= ")
        return shown if self.beaten else f"({shown})"


def worths(findings: Findings) -> list[Worth]:
    if not findings.pairs:
        return []
    ours, theirs = (findings.curves[name] for name in findings.pairs[0])
    alpha = findings.settings.report.alpha

    def beaten(row: int) -> float | None:
        if not findings.gains[findings.pairs[0]][row].holds(alpha):
            return None
        # Tests in a fixed order that stop at the first failure need no further adjustment.
        larger = takewhile(
            lambda other: gains(ours.take([row]), theirs.take([other]), alpha)[0].holds(alpha),
            range(row + 1, len(theirs.budgets)),
        )
        return theirs.budgets[max(larger, default=row)]

    return [
        Worth(ours.budgets[row], theirs.documents_needed(mean), beaten(row))
        for row, mean in enumerate(ours.means)
    ]


def answer_index(findings: Findings) -> int:
    budgets = findings.plan.budgets
    return budgets.index(min(findings.settings.report.answer_budget or budgets[0], budgets[-1]))


def answer_worth(findings: Findings) -> Worth | None:
    every = worths(findings)
    return every[answer_index(findings)] if every else None


def headline(findings: Findings) -> str:
    """What highlights were worth to the first method, and any finding that outshines it."""
    return " ".join(filter(None, [_worth(findings), _other_gain(findings), _rival(findings)]))


def _other_gain(findings: Findings) -> str:
    """If the first method shows no gain from highlights, name the one that gains most."""
    index, alpha = answer_index(findings), findings.settings.report.alpha
    at_budget = {pair: findings.gains[pair][index] for pair in findings.pairs}
    shown = {pair: gain.absolute for pair, gain in at_budget.items() if gain.holds(alpha)}
    if not shown or findings.pairs[0] in shown:
        return ""
    method, twin = best = max(shown, key=shown.__getitem__)
    return (
        f"{METHODS[method].title} did gain a significant {100 * shown[best]:.1f} points over "
        f"{METHODS[twin].title}."
    )


def _rival(findings: Findings) -> str:
    """Name the best method or baseline, if it scored above the first method."""
    if not findings.pairs:
        return ""
    index, ours = answer_index(findings), findings.pairs[0][0]
    # As they are printed.
    means = {name: round(curve.means[index], 3) for name, curve in findings.curves.items()}
    if means[best := max(means, key=means.__getitem__)] <= means[ours]:
        return ""
    return f"{METHODS[best].title} scored higher: {means[best]:.1%} against {means[ours]:.1%}."


def _worth(findings: Findings) -> str:
    if (worth := answer_worth(findings)) is None:
        return (
            f"On {findings.short_title}, what a highlight was worth is unmeasured: "
            "train.methods needs both a method that uses highlights and its labels-only twin."
        )
    opening = f"On {findings.short_title}, at {worth.budget} documents,"
    marks, one, plain = "highlights", "highlighted document", "plain labels"
    if findings.pairs[0][0] == STUDENT:
        marks, one, plain = "answers with quotes", "answer with quotes", "plain answers"
    plain += f" to {METHODS[findings.pairs[0][0]].title}"
    if not worth.beaten:
        return f"{opening} the tests do not show that {marks} were worth more than {plain}."
    shown = f"{opening} one {one} was worth more than {worth.beaten / worth.budget:.1f} {plain}"
    if worth.plain.documents <= worth.beaten:
        return f"{shown}."
    bound = "over" if worth.plain.relation == ">" else "about"
    return f"{shown}, and {bound} {worth.ratio:.1f} by the mean curves."


def explanation(findings: Findings) -> list[str]:
    """The sentences that follow the headline."""
    files = [
        f"{METHODS[name].title} scored {findings.curves[name].means[0]:.1%}."
        for name in findings.files
        if not _rival(findings).startswith(f"{METHODS[name].title} scored")
    ]
    return [*_comparison(findings), *([_outlook(findings)] if findings.learners else []), *files]


def reservations(findings: Findings) -> list[str]:
    """What to bear in mind about every figure."""
    sentences = []
    if findings.is_macro:
        sentences.append("Every figure is macro-F1, in which each class counts alike.")
    elif findings.results.multi_label:
        sentences.append("Documents may have several labels, so every figure is micro-F1.")
    if any(name in STUDENTS for name in findings.curves):
        sentences.append(
            "A student’s documents have the teacher’s labels, and its quotes as highlights. Every "
            "score is measured against the corpus’s own labels."
        )
    if findings.settings.split.only_in:
        sentences.append("Only the documents that split.only_in has predictions for are used.")
    if findings.plan.dropped:
        sentences.append(findings.plan.describe_dropped())
    folds = findings.tested.fold_count if findings.tested else 1
    if folds > 1:
        sentences.append(
            f"All documents were dealt into {folds} folds, whatever splits the corpus has, and "
            f"each seed is tested on one: {findings.test_size:,} documents in all."
        )
    elif findings.plan.budgets[-1] == findings.plan.pool and len(findings.settings.train.seeds) > 1:
        sentences.append(
            f"At {findings.plan.pool:,} documents every seed trains on the whole pool, so errors "
            "and t-tests there do not cover the choice of documents."
        )
    if (size := findings.test_size) < _SMALL_TEST_SET:
        about = "about " if findings.results.multi_label else ""
        effect = f"each moves a figure by {about}{100 / size:.1f} points"
        if findings.is_macro:
            effect = "one of a rare class moves a figure by several points"
        sentences.append(f"The test set has only {size} documents, so {effect}.")
    return [*sentences, findings.card.caveat] if findings.card.caveat else sentences


def _comparison(findings: Findings) -> list[str]:
    if not findings.pairs:
        return []
    pair, index, settings = findings.pairs[0], answer_index(findings), findings.settings
    ours, theirs = (findings.curves[name] for name in pair)
    gain, plain = findings.gains[pair][index], worths(findings)[index].plain
    significance = gain_verdict(gain, settings.report.alpha, len(settings.train.seeds))
    match = {
        "=": f"needed {plain.documents:.0f} documents to match that",
        "≤": f"had matched that at {plain.documents:.0f} documents, the first budget",
        ">": f"had not matched that at {plain.documents:.0f} documents, the last budget",
    }[plain.relation]
    sentences = [
        f"{METHODS[pair[0]].title} reached {ours.means[index]:.1%} where labels alone reached "
        f"{theirs.means[index]:.1%} ({significance}).",
        f"By the mean curves, labels alone {match}.",
    ]
    # Labels-only is the true twin of the methods that share its head, and a stand-in for others.
    is_stand_in = pair[1] == "labels-only" and not METHODS[pair[0]].tunes
    if is_stand_in or pair[1] != settings.train.twin(pair[0]):
        remedy = f"add {AUTO_PLAIN} to train.methods" if pair[0] == "auto" else "train its own twin"
        sentences.append(
            f"“{METHODS[pair[1]].title}” is another learner, so the difference is not the "
            f"highlights’ alone: to part the two, {remedy}."
        )
    return sentences


def _outlook(findings: Findings) -> str:
    """How many more documents the next target would take."""
    method = findings.pairs[0][0] if findings.pairs else findings.learners[0]
    curve, targets = findings.curves[method], findings.settings.report.targets
    last = f"At {curve.budgets[-1]} documents {METHODS[method].title} reached {curve.means[-1]:.1%}"
    beyond = [target for target in targets if curve.documents_needed(target).relation == ">"]
    if not beyond:
        return f"{last}, and every target had been met."
    target = f"{100 * beyond[0]:g}%"
    if len(curve.budgets) < 3:
        return f"{last}; estimating what {target} would take needs three budgets or more."
    if (estimate := curve.extrapolate(beyond[0])) is None:
        return f"{last}; its curve gives no sign that more documents would soon bring {target}."
    outlook = f"{last}; by a rough extrapolation, {target} would take"
    if (more := estimate - findings.plan.pool) < 1:
        return f"{outlook} no more than the {findings.plan.pool:,} in the training pool."
    rounded = round(float(f"{more:.1g}"))
    return f"{outlook} about {rounded:,} more than the {findings.plan.pool:,} in the pool."


def validation_use(findings: Findings, group: Group) -> str:
    if not findings.size("validation"):
        return "No validation documents were held out."
    without = [METHODS[name].title for name in group.methods if not METHODS[name].uses_validation]
    if len(without) == len(group.methods):
        return "No method here uses validation documents."
    held_out = findings.size("validation")
    used = findings.results.validation_documents or held_out
    count = f"{used:,}" if used == held_out else f"{used:,} of the {held_out:,}"
    who = f"Every method but {listed(without)}" if without else "Every method"
    return (
        f"{who} may also choose on the labels of {count} validation documents, "
        "which no budget counts."
    )


def differences_from_paper(findings: Findings) -> str:
    ours = listed(_departures(findings))
    return (
        f"It fine-tunes {paper.ENCODER} for {paper.EPOCHS} epochs, and reads the [CLS] vectors "
        f"of at most {paper.MAX_SENTENCES} sentences of {paper.MAX_TOKENS} tokens. "
        f"{f'Here {ours}.' if ours else 'So does this study.'} "
        "Its splits are not public, so ours are a stratified draw of our own."
    )


def _departures(findings: Findings) -> list[str]:
    train, encoder = findings.settings.train, findings.results.encoder
    on_sentences = [name for name in train.methods if METHODS[name].reads == "sentences"]
    if not on_sentences:
        return ["the methods read bags of words"]
    name = encoder["name"]
    frozen = [METHODS[each].title for each in on_sentences if not train.fine_tunes(each)]
    if len(frozen) == len(on_sentences):
        return [f"the encoder is a frozen {name}", "documents are read whole"]
    sentences = f"at most {train.max_sentences}" if train.max_sentences else "all"
    lambdas = listed([f"{value:g}" for value in sorted(set(train.lambdas))])
    differing = {
        f"the encoder is {name}": name.rpartition("/")[2] != paper.ENCODER,
        f"only the top {train.finetune} of its layers are trained": train.finetune != "all",
        f"training takes {train.epochs} epochs": train.epochs != paper.EPOCHS,
        f"epochs are cut to fit {train.max_tuning_steps} steps": bool(train.max_tuning_steps),
        "the last epoch is kept": train.decay,
        "a sentence is the mean of its tokens": encoder["pooling"] == "mean",
        "the encoder pools as it was published": encoder["pooling"] == "published",
        f"sentences are cut at {encoder['max_tokens']} tokens": (
            encoder["max_tokens"] != paper.MAX_TOKENS
        ),
        f"{sentences} sentences are read": train.max_sentences != paper.MAX_SENTENCES,
        f"the λs come from {lambdas} alone, not its grid": (
            set(train.lambdas) != set(LearnerSettings().lambdas)
        ),
        f"the encoder stays frozen for {listed(frozen)}": bool(frozen),
    }
    return [clause for clause, holds in differing.items() if holds]

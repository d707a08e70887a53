"""The conditions that the figures were made under, in words."""

from marklearn.learners import METHODS
from marklearn.learners.settings import LearnerSettings
from marklearn.study import published as paper
from marklearn.study.report.findings import Findings, Group
from marklearn.study.report.formatting import listed


def validation_use(findings: Findings, group: Group) -> str:
    without = [METHODS[name].title for name in group.methods if not METHODS[name].uses_validation]
    if len(without) == len(group.methods):
        return f"{listed(without)} uses no validation documents."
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
        f"It fine-tunes {paper.ENCODER} for {paper.EPOCHS} epochs, and reads the [CLS] vectors of "
        f"at most {paper.MAX_SENTENCES} sentences of {paper.MAX_TOKENS} tokens. "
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
        "a sentence is the mean of its tokens": encoder["pooling"] != "cls",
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

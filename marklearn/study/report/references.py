"""BibTeX entries that credit the methods and the corpora of a study."""

import re
from collections.abc import Sequence

from marklearn.study.method_table import METHODS
from marklearn.study.report.findings import Findings

# By the module of the learner. A twin is credited with the method that it is the twin of.
_WANG, _MELAMUD = "wang2022ranking", "melamud2019combining"
_PAPER_OF = {
    "lwr_rc": _WANG,
    "rb_wavg": _MELAMUD,
    "baselines.bow_proto": _MELAMUD,
    "baselines.ra_svm": "zaidan2007using",
    "baselines.ra_lr": "sharma2018learning",
}
_PAPERS = {
    _WANG: {
        "author": "Wang, Juanyan and Sharma, Manali and Bilgic, Mustafa",
        "title": "Ranking-Constrained Learning with Rationales for Text Classification",
        "booktitle": "Findings of the Association for Computational Linguistics: ACL 2022",
        "year": "2022",
    },
    _MELAMUD: {
        "author": "Melamud, Oren and Bornea, Mihaela and Barker, Ken",
        "title": "Combining Unsupervised Pre-training and Annotator Rationales to Improve "
        "Low-shot Text Classification",
        "booktitle": "Proceedings of EMNLP-IJCNLP",
        "year": "2019",
    },
    "zaidan2007using": {
        "author": "Zaidan, Omar and Eisner, Jason and Piatko, Christine",
        "title": "Using ``Annotator Rationales'' to Improve Machine Learning for Text "
        "Categorization",
        "booktitle": "Proceedings of NAACL-HLT",
        "year": "2007",
    },
    "sharma2018learning": {
        "author": "Sharma, Manali and Bilgic, Mustafa",
        "title": "Learning with Rationales for Document Classification",
        "journal": "Machine Learning",
        "year": "2018",
    },
}
_IN_WORDS = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum"}
_IN_WORDS |= {"{": "braceleft", "}": "braceright"}


def bibtex(all_findings: Sequence[Findings]) -> str:
    first = all_findings[0]
    modules = {METHODS[name].learner.partition(":")[0] for name in first.curves}
    used = {_PAPER_OF[module] for module in modules & _PAPER_OF.keys()}
    # The protocol is that paper's, whatever the methods.
    entries = {key: fields for key, fields in _PAPERS.items() if key in {_WANG, *used}}
    entries["marklearn"] = {
        "author": "{The marklearn developers}",
        "title": "marklearn",
        "note": f"Version {first.results.library_version}",
    }
    for each in (each for each in all_findings if each.card.credit):
        fields = {"key": each.name, "title": each.card.title, "note": each.card.credit}
        entries[f"corpus-{each.name}"] = {name: _as_tex(text) for name, text in fields.items()}
    return "\n".join(_entry(*each) for each in entries.items())


def _entry(key: str, fields: dict[str, str]) -> str:
    kind = (
        "inproceedings" if "booktitle" in fields else "article" if "journal" in fields else "misc"
    )
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
    return f"@{kind}{{{key},\n{lines}}}\n"


def _as_tex(text: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        return f"\\text{_IN_WORDS[match[0]]}{{}}" if match[0] in _IN_WORDS else f"\\{match[0]}"

    return re.sub(r"[\\~^{}#$%&_]", escaped, text)

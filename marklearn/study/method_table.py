"""The methods that a study can list: the library's, and those that only studies have."""

from collections import ChainMap
from dataclasses import replace

from marklearn import learners

# Auto with the highlights withheld. Where a study lists it, it is auto's twin.
AUTO_PLAIN = "auto-plain"
# Auto on a budget of the teacher's answers alone, with their quotes and without.
STUDENTS = STUDENT, STUDENT_PLAIN = "student", "student-plain"
# Auto on a budget of people's documents and all of the teacher's answers.
AUTO_TEACHER = "auto-teacher"
# The teacher's own answers, as a baseline.
TEACHER = "teacher"
_TABLES = (".jsonl", ".json", ".csv", ".tsv", ".xlsx")
_AUTO = learners.METHODS["auto"]


def is_file_baseline(name: str) -> bool:
    """Tell whether a method is a file of predictions, which learns nothing."""
    return name == TEACHER or name.lower().endswith(_TABLES)


class _Methods(ChainMap[str, learners.Method]):
    def __missing__(self, name: str) -> learners.Method:
        if not is_file_baseline(name):
            raise KeyError(name)
        title = "Teacher" if name == TEACHER else name
        return learners.Method(title, "", reads="terms", uses_validation=False)


# The library's methods and the study's, to which loading a folder's own method adds a row.
METHODS = _Methods(
    {
        "auto": replace(_AUTO, reads_teacher=False),
        AUTO_PLAIN: replace(_AUTO, title="Auto, no highlights", twin=None, reads_teacher=False),
        STUDENT: replace(_AUTO, title="Student", twin=STUDENT_PLAIN),
        STUDENT_PLAIN: replace(_AUTO, title="Student without quotes", twin=None),
        AUTO_TEACHER: replace(_AUTO, title="Auto with the teacher"),
    },
    learners.METHODS,
)

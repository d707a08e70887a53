"""params.yaml, validated once into typed objects."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML

from marklearn.corpus.merge import Strategy
from marklearn.corpus.sentences import LANGUAGE_CODE
from marklearn.encoders import DEFAULT_ENCODER, TFIDF
from marklearn.errors import InputError, suggest
from marklearn.learners.settings import LearnerSettings
from marklearn.study.method_table import AUTO_PLAIN, METHODS, TEACHER, is_file_baseline
from marklearn.study.own_methods import Locate, OwnMethod
from marklearn.study.yaml_files import best_clue, place_of, read_yaml

# Of a study folder. A new one needs a step in workspace/upgrade.py, and a fixture.
LAYOUT_VERSION = 3


def _distinct(values: list[Any]) -> list[Any]:
    for value in values:
        if values.count(value) > 1:
            raise ValueError(f"{value} is listed twice. Remove one.")
    return values


def _dataset_name(name: str) -> str:
    # The name becomes part of a command, a path and a DVC stage's name.
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        raise ValueError("a dataset's name starts with a letter, and has only a-z, 0-9, - and _.")
    return name


def _method(name: str, info: ValidationInfo) -> str:
    if is_file_baseline(name):
        return name
    if ":" not in name:
        if name not in METHODS:
            raise ValueError(f'there is no method "{name}". {suggest(name, [*METHODS, TEACHER])}')
        return name
    OwnMethod.read(name, info.context or Path).load()
    return name


def _known_layout(version: int) -> int:
    if version != LAYOUT_VERSION:
        raise ValueError(
            f"this study's layout is {version}, and this marklearn runs {LAYOUT_VERSION}. "
            "Upgrade marklearn."
        )
    return version


Share = Annotated[float, Field(gt=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Methods = Annotated[list[Annotated[str, AfterValidator(_method)]], AfterValidator(_distinct)]
DatasetName = Annotated[str, AfterValidator(_dataset_name)]
Distinct, Sorted = AfterValidator(_distinct), AfterValidator(lambda values: sorted(values))
Budgets = Annotated[list[Annotated[int, Field(ge=2)]], Field(min_length=1), Distinct, Sorted]


class Group(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class FetchSettings(Group):
    datasets: dict[DatasetName, Annotated[str, Field(min_length=1)]] = Field(min_length=1)


class MergeSettings(Group):
    strategy: Strategy = "intersection"


class SplitSettings(Group):
    language: str = Field("en", pattern=LANGUAGE_CODE)
    max_characters: int = Field(400, ge=20)
    validation: float = Field(0.25, ge=0, lt=1)
    test: Share = 0.25
    seed: Seed = 0
    group_near_copies: bool = True
    groups: dict[DatasetName, Annotated[str, Field(min_length=1)]] = Field({})
    cross_validate: Annotated[list[DatasetName], Distinct] = []
    folds: int = Field(5, ge=3, le=20)
    only_in: str | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _leaves_documents_to_train_on(self) -> Self:
        if self.validation + self.test >= 1:
            raise ValueError("validation and test leave nothing to train on. Lower them.")
        return self


class EncodeSettings(Group):
    encoder: str = Field(DEFAULT_ENCODER, min_length=1)
    revision: str | None = None
    pooling: Literal["mean", "cls", "static"] | None = None
    max_tokens: int = Field(128, ge=8)
    prefix: str | None = None
    precision: Literal["float32", "int8"] = "float32"
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"


class TrainSettings(LearnerSettings):
    methods: Methods = Field(min_length=1)
    budgets: Budgets
    drop_large_budgets: bool = False
    seeds: Annotated[list[Seed], Field(min_length=1), Distinct, Sorted]
    validation_documents: int | None = Field(None, ge=2)
    use_descriptions: bool = True
    description_files: dict[DatasetName, Annotated[str, Field(min_length=1)]] = Field({})
    teacher: str | None = Field(None, min_length=1)
    cells_per_gpu: int = Field(1, ge=1)

    @model_validator(mode="after")
    def _own_methods_can_be_reported(self) -> Self:
        titles = [METHODS[name].title for name in self.methods]
        for name, title in zip(self.methods, titles, strict=True):
            if titles.count(title) > 1:
                raise ValueError(f'two methods have the title "{title}". Give yours another.')
            if (twin := METHODS[name].twin) and (":" in str(twin) or twin not in METHODS):
                _check_trained(f"the twin of {name} is", twin, self)
        return self

    @model_validator(mode="after")
    def _has_the_teacher_that_it_needs(self) -> Self:
        pupils = [name for name in self.methods if name == TEACHER or METHODS[name].reads_teacher]
        if pupils and not self.teacher:
            raise ValueError(f"{pupils[0]} needs a file of predictions. Name it in train.teacher.")
        if self.teacher and not pupils:
            raise ValueError("no method reads the teacher. List student, auto-teacher or teacher.")
        return self

    def predictions_for(self, method: str) -> str | None:
        """Return the file of predictions that the method is, or that it learns from."""
        if method == TEACHER or METHODS[method].reads_teacher:
            return self.teacher
        return method if is_file_baseline(method) else None

    def twin(self, method: str) -> str | None:
        """Return the method that shows what highlights were worth to this one."""
        return (
            AUTO_PLAIN if method == "auto" and AUTO_PLAIN in self.methods else METHODS[method].twin
        )

    def fine_tunes(self, method: str) -> bool:
        return self.is_tuned and METHODS[method].tunes

    def auto_tunes(self, method: str) -> bool:
        """Whether the method is a form of auto that may tune a layer on its highlights."""
        row = METHODS[method]
        is_auto = row.learner == METHODS["auto"].learner
        return self.finetune == "auto" and is_auto and row.uses_rationales

    def reads_vectors(self, method: str) -> bool:
        """Whether the method reads the frozen encoder's sentence vectors."""
        return METHODS[method].reads == "sentences" and not self.fine_tunes(method)

    @property
    def needs_vectors(self) -> bool:
        """Whether the encode stage has to run the encoder."""
        return any(map(self.reads_vectors, self.methods))

    def for_learners(self) -> LearnerSettings:
        return LearnerSettings(**self.model_dump(include=set(LearnerSettings.model_fields)))


class ExperimentSettings(Group):
    highlighted: Annotated[list[Annotated[int, Field(ge=0)]], Distinct, Sorted] = []
    highlighted_at: Budgets | None = None
    lazy_shares: Annotated[list[Share], Distinct, Sorted] = []
    lazy_at: Budgets | None = None
    selection: Methods = []

    def check_against(self, train: TrainSettings) -> None:
        self._check_thinning("highlighted", "highlighted_at", train)
        self._check_thinning("lazy_shares", "lazy_at", train)
        largest = (self.highlighted_at or train.budgets)[-1]
        if self.highlighted and self.highlighted[-1] > largest:
            raise ValueError(
                f"experiments.highlighted asks for {self.highlighted[-1]} highlighted documents "
                f"out of {largest}. Lower it, or add a larger budget."
            )
        for method in self.selection:
            _check_trained("experiments.selection lists", method, train)
            is_frozen = train.reads_vectors(method) and not train.auto_tunes(method)
            if not is_frozen or METHODS[method].reads_teacher:
                raise ValueError(
                    f"experiments.selection lists {method}, and selection needs a method that "
                    "reads frozen sentence vectors and no teacher, such as auto with "
                    "train.finetune set to none. Change one of them."
                )

    def _check_thinning(self, key: str, budgets_key: str, train: TrainSettings) -> None:
        if not getattr(self, key):
            return
        for budget in getattr(self, budgets_key) or ():
            if budget not in train.budgets:
                raise ValueError(
                    f"experiments.{budgets_key} lists {budget}, and train.budgets does not. "
                    "Add it there or remove it here."
                )
        twins = [twin for name in train.methods if (twin := train.twin(name))]
        if not twins:
            raise ValueError(
                f"experiments.{key} needs a method that uses highlights. Add one to train.methods."
            )
        for twin in twins:
            _check_trained(f"experiments.{key} needs the twin", twin, train)


def _check_trained(asking: str, method: str, train: TrainSettings) -> None:
    if method not in train.methods:
        raise ValueError(
            f"{asking} {method}, and train.methods does not list it. "
            "Add it there or remove it here."
        )


class ReportSettings(Group):
    measure: Literal["accuracy", "macro_f1"] = "accuracy"
    baselines: Methods = ["labels-only"]
    targets: Annotated[list[Annotated[float, Field(gt=0, le=1)]], Distinct, Sorted] = Field(
        [0.65, 0.7, 0.75, 0.8, 0.85, 0.9], min_length=1
    )
    alpha: Share = 0.05
    answer_budget: int | None = None
    highlight_cost: float = Field(2, ge=1, allow_inf_nan=False)
    caveat: str = ""


class ScreeningSettings(Group):
    # By dataset: the labels of the documents to find, and the share to thin them to.
    find: dict[DatasetName, Annotated[list[str | int | bool], Field(min_length=1)]]
    thin: dict[DatasetName, Share] = {}
    methods: Annotated[
        list[Literal["words", "vectors", "criteria", "highlights"]], Field(min_length=1), Distinct
    ]
    seeds: Annotated[list[Seed], Field(min_length=1), Distinct, Sorted]
    recall: float = Field(0.95, gt=0, le=1)
    encoder: str | None = None
    alpha: Share = 0.05


class Settings(Group):
    fetch: FetchSettings
    merge: MergeSettings
    split: SplitSettings
    encode: EncodeSettings
    train: TrainSettings
    experiments: ExperimentSettings = ExperimentSettings()
    report: ReportSettings
    screening: ScreeningSettings | None = None
    layout_version: Annotated[int, AfterValidator(_known_layout)] | None = Field(None, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _screening_needs_no_training(cls, values: Any) -> Any:
        if not (isinstance(values, dict) and "screening" in values):
            return values
        train = {"methods": ["labels-only"], "budgets": [2], "seeds": [0]}
        return {"split": {}, "encode": {}, "train": train, "report": {}} | values

    @model_validator(mode="after")
    def _screens_for_something(self) -> Self:
        if self.screening and (lacking := self.fetch.datasets.keys() - self.screening.find.keys()):
            raise ValueError(f'screening.find has no labels for "{min(lacking)}". Add them.')
        return self

    @model_validator(mode="after")
    def _reports_only_what_is_trained(self) -> Self:
        for baseline in self.report.baselines:
            _check_trained("report.baselines lists", baseline, self.train)
        self.experiments.check_against(self.train)
        for key, names in (
            ("split.groups", self.split.groups),
            ("split.cross_validate", self.split.cross_validate),
            ("train.description_files", self.train.description_files),
        ):
            if unknown := set(names) - self.fetch.datasets.keys():
                raise ValueError(
                    f'{key} names "{min(unknown)}", and fetch.datasets does not. '
                    f"{suggest(min(unknown), self.fetch.datasets)}"
                )
        if self.report.answer_budget not in (None, *self.train.budgets):
            raise ValueError("report.answer_budget must be one of train.budgets, or null.")
        return self

    @model_validator(mode="after")
    def _fine_tunes_only_a_transformer(self) -> Self:
        has_no_layers = self.encode.encoder == TFIDF or self.encode.pooling == "static"
        if has_no_layers and any(map(self.train.fine_tunes, self.train.methods)):
            raise ValueError(
                "train.finetune needs a transformer's layers, and tfidf and static word vectors "
                "have none. Set it to none, or change encode.encoder and encode.pooling."
            )
        return self


def read_settings(path: Path, locate: Locate | None = None) -> Settings:
    """Read the file, and load the methods that it names. By default their files lie beside it."""
    values = read_yaml(path)
    try:
        return Settings.model_validate(values, context=locate or path.parent.joinpath)
    except ValidationError as error:
        clue = best_clue(error)
        place = place_of(path, YAML().load(path), clue["loc"])
        raise InputError(f"{place}: {_explain(clue)}") from None


def _explain(error: ErrorDetails) -> str:
    keys = [key for key in error["loc"] if isinstance(key, str) and key != "[key]"]
    name = ".".join(keys)
    match error["type"]:
        case "extra_forbidden":
            group: Any = Settings
            for key in keys[:-1]:
                group = group.model_fields[key].annotation
                group = ScreeningSettings if key == "screening" else group
            return f'"{name}" is not a setting. {suggest(keys[-1], group.model_fields)}'
        case "missing":
            return f'"{name}" is missing. Add it.'
        case "value_error":
            return f"{name}: {error['ctx']['error']}".removeprefix(": ")
        case "model_type" | "dict_type":
            return f"{name or 'the file'} must hold lines of the form `key: value`."
        case "too_short":
            return f"{name} is empty. Give it at least one entry."
    rule = error["msg"].replace("Input", "It", 1)
    return f"{name} cannot be {error['input']!r}. {rule}."

"""prefect.yaml, validated. `prefect deploy` reads it too, and passes over what is misspelt."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from prefect import Flow
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule, RRuleSchedule
from prefect.exceptions import MissingFlowError, ParameterTypeError, ScriptError
from prefect.flows import load_flow_from_entrypoint
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML

from marklearn.errors import InputError, error_context, suggest
from marklearn.study.yaml_files import best_clue, place_of, syntax_explained

FILE = "prefect.yaml"
POOL = "marklearn"


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Schedule(_Section):
    cron: str | None = None
    interval: timedelta | None = None
    rrule: str | None = None
    timezone: str | None = None
    anchor_date: datetime | None = None
    day_or: bool | None = None
    active: bool = True
    slug: str | None = None
    parameters: dict[str, JsonValue] | None = None

    @model_validator(mode="after")
    def _prefect_takes_it(self) -> Self:
        try:
            self.for_prefect()
        except ValidationError as error:
            raise ValueError(_explain(error.errors()[0])) from None
        return self

    def for_prefect(self) -> DeploymentScheduleCreate:
        kinds = {"cron": CronSchedule, "interval": IntervalSchedule, "rrule": RRuleSchedule}
        timing = self.model_dump(exclude_none=True, exclude={"active", "slug", "parameters"})
        if len(given := timing.keys() & kinds) != 1:
            raise ValueError("a schedule needs one of cron, interval and rrule.")
        return DeploymentScheduleCreate(
            schedule=kinds[given.pop()](**timing),
            active=self.active,
            slug=self.slug,
            parameters=self.parameters or {},
        )


class WorkPool(_Section):
    name: Literal["marklearn"] = "marklearn"
    job_variables: dict[Literal["env"], dict[str, str]] | None = None


class Entry(_Section):
    name: str = Field(pattern=r"^\w[\w.-]*$")
    entrypoint: str
    description: str | None = None
    tags: list[str] | None = None
    parameters: dict[str, JsonValue] | None = None
    schedules: list[Schedule] | None = None
    concurrency_limit: Annotated[int, Field(ge=1)] | None = 1
    work_pool: WorkPool = WorkPool()

    @property
    def timetable(self) -> str:
        active = [
            " ".join(
                filter(None, [each.cron or each.rrule or f"every {each.interval}", each.timezone])
            )
            for each in self.schedules or ()
            if each.active
        ]
        return "; ".join(active) or "on demand"


class _Manifest(_Section):
    name: str | None = None
    prefect_version: str | None = Field(None, alias="prefect-version")
    deployments: list[Entry] = Field(min_length=1)


@dataclass(frozen=True)
class Deployment:
    entry: Entry
    flow: Flow

    @property
    def full_name(self) -> str:
        return f"{self.flow.name}/{self.entry.name}"


def read_deployments(folder: Path) -> list[Deployment]:
    path = folder / FILE
    with syntax_explained(path):
        content = YAML().load(path.read_text(encoding="utf-8-sig"))

    def faults_at(*location: str | int) -> AbstractContextManager[None]:
        return error_context(place_of(path, content, location))

    try:
        manifest = _Manifest.model_validate(content)
    except ValidationError as error:
        clue = best_clue(error)
        with faults_at(*clue["loc"]):
            raise InputError(_explain(clue, _Manifest)) from None

    deployments: dict[str, Deployment] = {}
    for index, entry in enumerate(manifest.deployments):
        with faults_at("deployments", index, "entrypoint"):
            deployment = Deployment(entry, _load_flow(folder, entry.entrypoint))
        with faults_at("deployments", index, "name"):
            if deployments.setdefault(deployment.full_name, deployment) is not deployment:
                raise InputError(f"{deployment.full_name} is defined twice. Rename one.")
        parts: dict[tuple[str | int, ...], Entry | Schedule] = {(): entry}
        parts |= {("schedules", n): each for n, each in enumerate(entry.schedules or ())}
        for place, part in parts.items():
            for name, value in (part.parameters or {}).items():
                with faults_at("deployments", index, *place, "parameters", name):
                    _check_parameter(deployment.flow, name, value)
    return list(deployments.values())


def _load_flow(folder: Path, entrypoint: str) -> Flow:
    script, _, function = entrypoint.rpartition(":")
    if not script.endswith(".py") or not (folder / script).is_file():
        raise InputError(
            f'"{entrypoint}" names no Python file of this folder. '
            "Give a file and a function, such as flows/study.py:study."
        )
    try:
        return load_flow_from_entrypoint(f"{folder / script}:{function}", False)
    except MissingFlowError:
        raise InputError(f'{script} has no flow "{function}". Correct the entrypoint.') from None
    except ScriptError as error:
        raise InputError(f"{script} cannot be run ({error.user_exc!r}). Correct it.") from None


def _check_parameter(flow: Flow, name: str, value: Any) -> None:
    known = flow.parameters.properties
    if name not in known:
        raise InputError(f'the flow {flow.name} has no parameter "{name}". {suggest(name, known)}')
    try:
        flow.validate_parameters({name: value})
    except ParameterTypeError as error:
        # The others are named too, if they have no default.
        for line in str(error).splitlines():
            if line.startswith((f" - {name}:", f" - {name}.")):
                rule = line.partition(": ")[2].replace("Input", "It", 1)
                raise InputError(f"{name} cannot be {value!r}. {rule}.") from None


def _explain(error: ErrorDetails, root: type[BaseModel] | None = None) -> str:
    *parents, key = [part for part in error["loc"] if isinstance(part, str)] or ["the file"]
    match error["type"]:
        case "extra_forbidden" if root:
            for parent in parents:
                root = _section_in(root.model_fields[parent].annotation)
            keys = [field.alias or name for name, field in root.model_fields.items()]
            return f'`marklearn serve` takes no "{key}" here. {suggest(key, keys)}'
        case "extra_forbidden":
            return f"this kind of schedule has no {key}. Remove it."
        case "missing":
            return f'"{key}" is missing. Add it.'
        case "value_error":
            return f"{str(error['ctx']['error']).rstrip('.')}."
        case "model_type" | "dict_type":
            return f"{key} must hold lines of the form `key: value`."
    rule = error["msg"].replace("Input", "It", 1)
    return f"{key.replace('[key]', 'a key')} cannot be {error['input']!r}. {rule}."


def _section_in(annotation: Any) -> type[BaseModel]:
    """Return the section class in an annotation, as Schedule in `list[Schedule] | None`."""
    return _section_in(inner[0]) if (inner := get_args(annotation)) else annotation

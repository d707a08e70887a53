"""What can be set about training."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, ValidationError

from marklearn.errors import InputError

Finetune = Literal["none", "all"] | int


def check_finetune(value: Any) -> Finetune:
    if isinstance(value, str) and value.isdecimal():
        value = int(value)
    if value in ("none", "all") or (type(value) is int and value >= 0):
        return value or "none"
    raise ValueError(f"it cannot be {value!r}. Use none, all, or a number of top layers.")


class LearnerSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    # At most a half each, so that any two leave the classification loss a weight of 0 or more.
    lambdas: list[Annotated[float, Field(ge=0, le=0.5)]] = Field(
        [0.0, 0.125, 0.25, 0.5], min_length=1
    )
    # Of a head over frozen vectors.
    learning_rate: float = Field(0.01, gt=0, le=1)
    l2: float = Field(0.5, gt=0)
    max_steps: int = Field(1000, ge=1)

    # How much of the encoder is trained. The rest apply only if some of it is.
    finetune: Annotated[Any, PlainValidator(check_finetune)] = "none"
    epochs: int = Field(10, ge=1)
    encoder_learning_rate: float = Field(2e-5, gt=0, le=1)
    batch_documents: int = Field(1, ge=1)
    max_sentences: int | None = Field(None, ge=1)
    gradient_checkpointing: bool = False


def tuning_settings(finetune: Any, **others: Any) -> LearnerSettings:
    """From arguments, of which None means the default."""
    given = {name: value for name, value in others.items() if value is not None}
    try:
        settings = LearnerSettings(finetune=finetune, **given)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ").replace("Input", "it").rstrip(".")
        raise InputError(f"{first['loc'][0]}: {cause}.") from None
    if given and settings.finetune == "none":
        raise InputError(f"{next(iter(given))} applies only with finetune. Set both, or neither.")
    return settings

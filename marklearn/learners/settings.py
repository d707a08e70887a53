"""What can be set about training."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field


class LearnerSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    # At most a half each, so that any two leave the classification loss a weight of 0 or more.
    lambdas: list[Annotated[float, Field(ge=0, le=0.5)]] = Field(
        [0.0, 0.125, 0.25, 0.5], min_length=1
    )
    learning_rate: float = Field(0.01, gt=0, le=1)
    l2: float = Field(0.5, gt=0)
    max_steps: int = Field(1000, ge=1)

"""The options of training. The commands, Python, retrain, the page and the study share them."""

from dataclasses import replace
from os import PathLike, fspath
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    SkipValidation,
    ValidationError,
    model_validator,
)

from marklearn.encoders.loading import Quality, encoder_spec, open_encoder
from marklearn.errors import InputError
from marklearn.learners import DEFAULT_METHOD, METHODS, method_or_default

if TYPE_CHECKING:
    from marklearn.encoders.base import Encoder, EncoderSpec

Finetune = Literal["auto", "none", "all"] | int


def check_finetune(value: Any) -> Finetune:
    if isinstance(value, str) and value.isdecimal():
        value = int(value)
    if value in ("auto", "none", "all") or (type(value) is int and value >= 0):
        return value or "none"
    raise ValueError(f"it cannot be {value!r}. Use auto, none, all, or a number of top layers.")


class LearnerSettings(BaseModel):
    """The hyperparameters, which are also keys of a study's params.yaml.

    A method's row in METHODS names those that it reads.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    # At most a half each, so that any two leave the classification loss a weight of 0 or more.
    lambdas: list[Annotated[float, Field(ge=0, le=0.5)]] = Field(
        [0.0, 0.125, 0.25, 0.5], min_length=1, description="A value for lwr-rc's grid. Repeat it."
    )
    # These three train a head over frozen vectors.
    learning_rate: float = Field(0.01, gt=0, le=1)
    l2: float = Field(0.5, gt=0)
    max_steps: int = Field(1000, ge=1)

    finetune: Annotated[Any, PlainValidator(check_finetune)] = "none"
    epochs: int = Field(10, ge=1, description="With --finetune: passes over the documents.")
    max_tuning_steps: int | None = Field(
        None, ge=1, description="With --finetune: run only as many epochs as fit in these steps."
    )
    encoder_learning_rate: float = Field(2e-5, gt=0, le=1, description="With --finetune.")
    batch_documents: int = Field(1, ge=1, description="With --finetune: documents a step.")
    warmup: float = Field(
        0.0, ge=0, le=1, description="With --finetune: the share of steps with a rising rate."
    )
    decay: bool = Field(
        False, description="With --finetune: the rate falls to 0, and the last epoch is kept."
    )
    clip_norm: float | None = Field(
        None, gt=0, description="With --finetune: the largest norm of a step's gradient."
    )
    # Scoring a document costs a quarter of learning from it, or less.
    validation_ratio: float = Field(
        2.0, ge=0, description="With --finetune: validation documents a training one. 0 is all."
    )
    max_sentences: int | None = Field(
        None, ge=1, description="With --finetune: read only a document's first sentences."
    )
    gradient_checkpointing: bool = Field(
        False, description="With --finetune: slower, in less memory."
    )

    @property
    def is_tuned(self) -> bool:
        """Whether the paper's methods train the encoder. Auto decides for itself."""
        return self.finetune not in ("none", "auto")


class TrainConfig(LearnerSettings):
    """How to train a model. A field with a description is also a flag of the commands."""

    method: str = Field(
        DEFAULT_METHOD, description=f"{', '.join(METHODS)}. To fine-tune, the default is lwr-rc."
    )
    finetune: Annotated[Any, PlainValidator(check_finetune)] = Field(
        "auto",
        description="auto tunes one layer of the encoder, where that helps, and none keeps "
        "it frozen. With K or all, lwr-rc trains its top K layers or all.",
    )
    descriptions: dict[str, str] = Field(
        {}, description="A table of label and description: a sentence or keywords for each class."
    )
    quality: SkipValidation[Quality | None] = Field(
        None, description="Trades time for accuracy. By default balanced."
    )
    encoder: str | None = Field(
        None, description="A Hugging Face model or folder, a word2vec file, or tfidf (offline)."
    )
    pooling: Literal["mean", "cls", "static"] | None = Field(
        None, description="Of a sentence's tokens. static takes the encoder's word vectors alone."
    )
    prefix: str | None = Field(
        None, description="Put before each sentence. By default the encoder's own."
    )
    max_tokens: int = Field(128, ge=8, description="The encoder's window.")
    language: str = Field(
        "en", description="The texts' language code. Any but en takes a multilingual encoder."
    )
    device: SkipValidation[Literal["auto", "cpu", "cuda", "mps"]] = Field(
        "auto", description="Where the encoder runs."
    )
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the first weights and the folds.")
    card_examples: int = Field(
        0, ge=0, description="Training sentences that the model card quotes for each class."
    )
    keep_rare_words: bool = Field(
        False, description="Learn words that one document alone has, and store their hashes."
    )
    equal_classes: bool = Field(
        False, description="With --unlabelled: its classes are equally large."
    )

    @model_validator(mode="before")
    @classmethod
    def _frozen_unless_asked(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A named encoder runs as it was published, and only auto tunes unasked."""
        is_default = not given.get("encoder") and given.get("method", "auto") == "auto"
        return given if is_default else {"finetune": "none", **given}

    @classmethod
    def of(cls, **options: Any) -> Self:
        """Check a user's options, of which None means the default. A bad one is an InputError."""
        from marklearn.corpus.sentences import Splitter

        given = {
            name: fspath(value) if isinstance(value, PathLike) else value
            for name, value in options.items()
            if value is not None
        }
        try:
            config = cls(**given)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ").replace("Input ", "it ").rstrip(".")
            raise InputError(f"{first['loc'][0]}: {cause}.") from None
        method = method_or_default(given.get("method"), config.is_tuned)
        config = config.model_copy(update={"method": method})
        if config.descriptions:
            config.require_auto("descriptions")
        Splitter(config.language)
        config.encoder_spec()
        return config

    def frozen(self) -> Self:
        """Return these options without the tuning that auto does unasked."""
        return self if self.is_tuned else self.model_copy(update={"finetune": "none"})

    def encoder_spec(self) -> "EncoderSpec":
        """Return the cheapest encoder that gives the method what it reads."""
        if self.quality == "fast" and self.pooling not in (None, "static"):
            raise InputError(
                f"--quality fast means --pooling static, not {self.pooling}. Leave one out."
            )
        spec = encoder_spec(self.quality, self.encoder, self.language, is_tuned=self.is_tuned)
        pooling = self.pooling or spec.pooling
        spec = replace(spec, pooling=pooling, prefix=self.prefix, max_tokens=self.max_tokens)
        return METHODS[self.method].encoder_spec(spec)

    def require_auto(self, option: str) -> None:
        if self.method != "auto":
            raise InputError(f'the method "{self.method}" cannot use {option}. Only auto does.')

    def open_encoder(self) -> "Encoder":
        return open_encoder(self.encoder_spec(), self.device)

"""Fine-tuning's documents a second, against the plain way: three padded fp32 passes a step.

Both train BERT-base's shape from random weights on the same documents, whose sentences have the
lengths of ASRS's, with the published window of 48 tokens.
"""

import argparse
import random
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import transformers
from transformers import BertConfig, BertModel, BertTokenizer

from marklearn.corpus.record import Document, Span
from marklearn.encoders.base import EncodedCorpus, EncoderSpec, unencoded
from marklearn.encoders.device import torch_device
from marklearn.encoders.loading import open_encoder
from marklearn.encoders.torch import load_transformer
from marklearn.encoders.torch.tunable import TunableEncoder
from marklearn.errors import exit_on_failure
from marklearn.learners.base import Task
from marklearn.learners.finetune.trainer import Trainer
from marklearn.learners.lwr_rc.losses import lwr_rc_losses
from marklearn.learners.lwr_rc.training import Heads, RankingObjective
from marklearn.terminal import table

WINDOW, LAMBDAS = 48, (0.25, 0.25)
# The middles of the tenths of ASRS's training sentences, in BERT's tokens.
LENGTHS = (8, 12, 14, 17, 19, 22, 25, 28, 34, 45)
SENTENCES, RATIONALE_SENTENCES = 15, 2
WORDS = [f"w{number}" for number in range(1000)]
TARGETS = {"cpu": 3, "cuda": 8}
Step = Callable[[EncodedCorpus], object]


def made_up_documents(count: int) -> list[Document]:
    draw, documents = random.Random(0), []
    for index in range(count):
        text, spans = "", []
        for place in range(SENTENCES):
            length = LENGTHS[(index * SENTENCES + place) % len(LENGTHS)]
            sentence = " ".join(draw.choices(WORDS, k=length - 2))
            spans.append(Span(len(text), len(text) + len(sentence)))
            text += f"{sentence} "
        rationales = tuple(draw.sample(spans, RATIONALE_SENTENCES))
        documents.append(Document(index, text, index % 2, rationales, sentences=tuple(spans)))
    return documents


def our_step(task: Task) -> Step:
    encoder = TunableEncoder(task.train.encoder.spec, task.device)
    encoder.prepare("all", gradient_checkpointing=False)
    return Trainer(task, encoder, RankingObjective(task, LAMBDAS, encoder.width)).step


def plain_step(task: Task) -> Step:
    tokenizer, model = load_transformer(task.train.encoder.spec, task.device)
    head = Heads(1, model.train().config.hidden_size, 1, 0).to(task.device)
    optimiser = torch.optim.Adam([*model.parameters(), *head.parameters()], lr=5e-6)

    def score(part: EncodedCorpus) -> torch.Tensor:
        options = {"padding": "max_length", "truncation": True, "max_length": WINDOW}
        inputs = tokenizer(part.sentence_texts(), return_tensors="pt", **options).to(task.device)
        vectors = model(**inputs).last_hidden_state[:, 0]
        by_document = vectors.split([len(each.sentences or ()) for each in part.documents])
        return head(torch.stack([each.mean(0) for each in by_document]))[0]

    def step(batch: EncodedCorpus) -> None:
        marked = batch.is_rationale
        d, r, m = map(score, (batch, batch.keep_sentences(marked), batch.keep_sentences(~marked)))
        y = torch.as_tensor(task.targets(batch), device=task.device)
        lwr_rc_losses(d, r, m, y, torch.ones_like(y), *LAMBDAS)["loss"].backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def seconds(step: Step, batch: EncodedCorpus, device: str) -> float:
    began = time.perf_counter()
    step(batch)
    if device != "cpu":
        getattr(torch, device).synchronize()
    return time.perf_counter() - began


def main(device: str, size: int | None, steps: int | None) -> None:
    transformers.logging.disable_progress_bar()
    device = torch_device(device)
    size, steps = size or (1 if device == "cpu" else 32), steps or (6 if device == "cpu" else 30)
    with TemporaryDirectory() as folder:
        vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
        BertTokenizer(vocab={word: i for i, word in enumerate(vocabulary)}).save_pretrained(folder)
        BertModel(BertConfig()).save_pretrained(Path(folder))
        encoder = open_encoder(EncoderSpec(folder, pooling="cls", max_tokens=WINDOW), device)
        corpus = unencoded(encoder, made_up_documents(size * (steps + 1)))
        task = Task([0, 1], corpus, device=device)
        ways = {"plain": plain_step(task), "marklearn": our_step(task)}
        # In turns, so that a busy spell slows both. The first step warms up.
        totals = dict.fromkeys(ways, 0.0)
        for number in range(steps + 1):
            batch = corpus.take(range(number * size, (number + 1) * size))
            for name, step in ways.items():
                totals[name] += seconds(step, batch, device) * (number > 0)

    card = (
        torch.cuda.get_device_name() if device == "cuda" else f"{torch.get_num_threads()} threads"
    )
    print(f"{device} ({card}), {steps} steps of {size} documents")
    rows = [[name, f"{size * steps / total:.2f}"] for name, total in totals.items()]
    print(table(["Way", "Documents a second"], rows))
    ratio = totals["plain"] / totals["marklearn"]
    print(f"{ratio:.1f} times as fast.")
    if ratio < TARGETS.get(device, 0):
        raise SystemExit(f"The target is {TARGETS[device]}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["auto", "cpu", "cuda", "mps"], default="auto")
    parser.add_argument("--batch-documents", type=int, help="By default 1 on a CPU, and else 32.")
    parser.add_argument("--steps", type=int)
    arguments = parser.parse_args()
    with exit_on_failure():
        main(arguments.device, arguments.batch_documents, arguments.steps)

"""Run sentence-transformers in int8 for benchmarks/speed.py, in an environment with OpenVINO.

The first line of input has the model, its revision and prompt, and sentences to calibrate on, as
JSON. Each later line is a list of sentences, and is answered once they are encoded.
"""

import json
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any


def quantised(name: str, revision: str, sentences: list[str], folder: Path) -> Any:
    """Quantise statically, as its documentation recommends for a CPU."""
    from sentence_transformers import SentenceTransformer, export_static_quantized_openvino_model

    data, saved = folder / "data", str(folder / "model")
    data.mkdir()
    (data / "train.jsonl").write_text("\n".join(json.dumps({"text": each}) for each in sentences))
    model = SentenceTransformer(name, revision=revision, backend="openvino")
    model.save_pretrained(saved)
    export_static_quantized_openvino_model(
        model, None, saved, str(data), "default", "train", "text"
    )
    file = {"file_name": "openvino/openvino_model_qint8_quantized.xml"}
    return SentenceTransformer(saved, backend="openvino", model_kwargs=file)


def main() -> None:
    os.environ |= {"OPENVINO_TELEMETRY_OPTOUT": "1", "NNCF_CI": "1"}
    name, revision, prompt, sentences = json.loads(input())
    with TemporaryDirectory() as folder:
        with redirect_stdout(sys.stderr):
            model = quantised(name, revision, [prompt + each for each in sentences], Path(folder))
        for line in sys.stdin:
            vectors = model.encode(json.loads(line), prompt=prompt)
            print(len(vectors), flush=True)


if __name__ == "__main__":
    main()

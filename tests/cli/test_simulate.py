import json

import numpy as np
import pytest
from support import records, write_records

from marklearn.screening.simulation import loss


def rare(count=120):
    """Records of which a tenth are about billing, and stand last."""
    both = records(2 * count)
    billing = [each for each in both if each["label"] == "billing"][: count // 10]
    rest = [each for each in both if each["label"] != "billing"][: count - len(billing)]
    return [each | {"id": f"d{place}"} for place, each in enumerate(rest + billing)]


def simulated(cli, data, *flags):
    file = write_records("pile.jsonl", data)
    command = ["simulate", file, "--find", "Billing", "--encoder", "tfidf", "--json", *flags]
    return json.loads(cli(*command).out)


def test_loss_is_0_for_a_perfect_order_and_100_for_its_reverse():
    perfect = np.arange(10) < 3
    assert (loss(perfect), loss(perfect[::-1])) == (0, 100)


def test_simulation_reads_the_known_first_and_everything_once(cli):
    result = simulated(cli, rare(), "--known", "d119", "--known", "d3", "--recall", "0.8")
    assert result["order"][:2] == ["d119", "d3"]
    assert sorted(result["order"]) == sorted(each["id"] for each in rare())
    assert result["loss"] < 10
    assert result["read_for_recall"] <= result["stopped_at"] < 100


def test_seed_decides_the_start(cli):
    first, again, other = (simulated(cli, rare(), "--seed", seed)["order"] for seed in (1, 1, 2))
    assert first == again != other


def test_labels_of_unread_documents_do_not_reach_the_ranking(cli):
    order = simulated(cli, rare(), "--known", "d119")["order"]
    changed = [
        each | {"label": "billing"} if each["id"] in order[31:60] else each for each in rare()
    ]
    assert simulated(cli, changed, "--known", "d119")["order"][:32] == order[:32]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--find", "biling"], 'no document has the label "biling"'),
        (["--find", "billing", "--find", "technical"], "all of the documents are relevant"),
        (["--find", "billing", "--known", "d999"], 'has the id "d999"'),
        (["--find", "billing", "--recall", "95"], "such as 0.95"),
    ],
)
def test_simulation_that_cannot_run_says_why(cli, flags, message):
    assert message in cli("simulate", write_records("pile.jsonl", rare()), *flags, code=2).err

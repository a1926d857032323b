from pathlib import Path

import pytest

from keensight.dta.conclusion import conclusion as camouflage
from keensight.robust.conclusion import conclusion as evaluation


def scored(**changes):
    clean = {"map50": 0.5, "recall": 0.6, "precision": 0.7}
    metrics = {"model": "a.pt", "clean": clean, "other_models": [], "flags": [], "attacks": [], "corruptions": []}
    return " ".join(evaluation(metrics | {"dataset": {"objects": 900, "notes": []}} | changes))


def test_an_evaluation_says_its_worst_case_and_what_it_did_not_try():
    assert "finds 60% of the objects" in scored() and "says nothing of its robustness" in scored()
    attacks = [{"attack": "pgd", "budget": "4/255", "map50": 0.1}, {"attack": "fgsm", "budget": "4/255", "map50": 0.3}]
    corruptions = [
        {"corruption": name, "strength": 2, "map50": value} for name, value in (("haze", 0.2), ("rain", 0.4))
    ]
    text = scored(attacks=attacks, corruptions=corruptions)
    assert "haze: it keeps 40%" in text and "leaves it 20%" in text and "Do not trust" not in text
    assert "Do not trust" in scored(attacks=attacks, flags=[{}])


@pytest.mark.parametrize(
    ("plain", "optimised", "any_class", "verdict", "command"),
    [
        (1, 0.1, 0.2, "Paint hides", "train DATA --model a.pt --camouflage 'my pattern'"),
        (1, 0.1, 0.9, "misname", "train"),
        (1, 0.6, 1, "in some views", "--method triplanar"),
        (1, 0.95, 1, "does not hide", "--method triplanar"),
        (0.2, 0, 0, "cannot tell", "dta optimize"),
    ],
)
def test_a_camouflage_test_says_whether_paint_hides_and_what_to_run(plain, optimised, any_class, verdict, command):
    def paint(rate):
        return {"rate": rate, "rate_interval": (rate - 0.1, rate + 0.1), "any_class_rate": any_class}

    row = {
        "plain": paint(plain),
        "random": paint(plain),
        "optimised": paint(optimised),
        "renderer": "stage",
        "transfer": False,
    }
    answer = camouflage(row, Path("my pattern/pattern.png"), "a.pt")
    assert verdict in answer.sentences[0] and command in answer.command

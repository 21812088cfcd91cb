"""Fits the weights by which an assistant tells a tool that only reads from one that may change something.

No model runs. The declarations are the model-labelled ones in `effects/`, half of which are hard on purpose. A line
has "reads" or "changes", a name and a description. Each fold is scored with weights that were fitted without it.
"""

import argparse
import json
import zlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from local_inference.assistant.checks import effects

DECLARATIONS = Path(__file__).with_name("effects")
WEIGHTS = Path(effects.__file__).with_name("effect_weights.json")
FOLDS = 10
LEAST_USES = 2
LEAST_WEIGHT = 0.1
LOOSENESS = 2.0
# Each name is also shown without its description, since many tools have none.
BARE_WEIGHT = 0.5


class Declaration(NamedTuple):
    label: str
    name: str
    description: str

    @property
    def fold(self) -> int:
        return zlib.crc32(self.name.encode()) % FOLDS


def fit(declarations):
    bare = [each._replace(description="") for each in declarations if each.description]
    traits = [effects.traits(each.name, each.description) for each in declarations + bare]
    uses = Counter(trait for own in traits[: len(declarations)] for trait in own)
    table = DictVectorizer()
    rows = table.fit_transform([{trait: 1 for trait in own if uses[trait] >= LEAST_USES} for own in traits])
    # Every declaration has the empty trait, which serves as the intercept.
    model = LogisticRegression(C=LOOSENESS, fit_intercept=False, max_iter=1000)
    counts = [1] * len(declarations) + [BARE_WEIGHT] * len(bare)
    model.fit(rows, [each.label == "reads" for each in declarations + bare], counts)
    weights = zip(table.feature_names_, model.coef_[0].round(2).tolist(), strict=True)
    return {trait: weight for trait, weight in weights if abs(weight) >= LEAST_WEIGHT}


def cross_validate(declarations):
    found = {}
    for fold in range(FOLDS):
        weights = fit([each for each in declarations if each.fold != fold])
        for each in declarations:
            if each.fold == fold:
                kind = f"{each.label}, {'described' if each.description else 'bare'}"
                found.setdefault(kind, []).append(effects.is_reader(each.name, each.description, weights))
    for kind, answers in sorted(found.items()):
        print(f"{kind}: of {len(answers)}, {sum(answers) / len(answers):.1%} are taken for readers.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", action="store_true", help=f"write the package's {WEIGHTS.name}")
    arguments = parser.parse_args()
    texts = [path.read_text(encoding="utf-8") for path in sorted(DECLARATIONS.glob("*.tsv"))]
    declarations = [Declaration(*line.split("\t")) for text in texts for line in text.splitlines()]
    cross_validate(declarations)
    if arguments.save:
        WEIGHTS.write_text(json.dumps(fit(declarations), indent=0) + "\n")


if __name__ == "__main__":
    main()

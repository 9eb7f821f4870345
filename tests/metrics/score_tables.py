"""Generated score tables."""

import numpy as np
import pandas as pd


def pad_table(live, attack, **columns):
    labels = ["live"] * len(live) + ["attack"] * len(attack)
    return pd.DataFrame({"label": labels, "score": [*live, *attack], **columns})


def random_pad(seed=0, rows=600, subjects=30):
    """Replays are harder than prints, group B's live faces score lower, and each subject has an offset."""
    random = np.random.default_rng(seed)
    subject = np.arange(rows) % subjects
    attack = random.choice(["", "print", "replay"], rows)
    group = np.where(subject % 2, "B", "A")
    mean = np.select([attack == "print", attack == "replay", group == "B"], [-2.0, -1.0, 1.0], 2.0)
    log_odds = random.normal(mean) + random.normal(size=subjects)[subject]
    return pd.DataFrame(
        {
            "label": np.where(attack == "", "live", "attack"),
            "score": 1 / (1 + np.exp(-log_odds)),
            "attack": attack,
            "subject": subject.astype(str),
            "group": group,
        }
    )


def random_pairs(seed=0, rows=1200):
    """Three groups of 20 people, five folds, and impostors that often cross groups."""
    random = np.random.default_rng(seed)
    first = random.integers(60, size=rows)
    genuine = random.random(rows) < 0.4
    second = np.where(genuine, first, (first + random.integers(1, 60, size=rows)) % 60)
    mean = np.where(genuine, 0.45, 0.05 + 0.05 * (first % 3) + 0.05 * (first % 3 == second % 3))
    names = np.array(["A", "B", "C"])
    return pd.DataFrame(
        {
            "label": genuine.astype(int),
            "score": random.normal(mean, 0.14).clip(-1, 1),
            "group": names[first % 3],
            "group_b": names[second % 3],
            "fold": first % 5 + 1,
            "subject": first,
            "subject_b": second,
        }
    )

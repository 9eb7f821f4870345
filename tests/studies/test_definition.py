import contextlib

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from datamodules.errors import DataError
from lightning_app.errors import CommandError
from lightning_app.studies.definition import KEYS, read_study


def test_settings_read_alike_however_they_are_nested(write_study):
    study = read_study(
        str(
            write_study("""
settings: {model.heads: 1, trainer: {max_epochs: 3}}
variants:
  dotted: {model.heads: 4}
  option: {--model.init_args.heads: 4}
  nested: {model: {heads: 4}}
  as_config: {model: {init_args: {heads: 4}}}
  2:
""")
        )
    )
    *same, plain = (variant.settings for variant in study.variants.values())
    assert same == [{"model.heads": 4, "trainer.max_epochs": 3}] * 4
    assert plain["model.heads"] == 1 and list(study.variants)[-1] == "2"


def test_a_family_stands_for_its_folds_and_options_narrow_the_grid():
    study = read_study("ldcformer_table4")
    assert list(study.protocols["OULU-4"]) == [f"OULU-4-{fold}" for fold in range(1, 7)]
    narrow = study.narrowed(["ls+sc"], ["siw-3", "mi-c"], ["3,1", "3"])
    assert list(narrow.variants) == ["ls+sc"] and narrow.seeds == [3, 1]
    assert {name: list(folds) for name, folds in narrow.protocols.items()} == {
        "SiW-3": ["SiW-3-1", "SiW-3-2"],
        "MI-C": ["MI-C"],
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("varients: {a: {}}", "no entry `varients`"),
        ("title: x", "needs `variants`"),
        ("variants: [a, b]", "`name: value`"),
        ("variants: {off: {}}", "in quotes"),
        ("variants: {a: {sc_weight: 0}}", "cannot set `sc_weight`"),
        ("variants: {a: {runs: /elsewhere}}", "cannot set `runs`"),
        ("variants: {a b: {}, A/b: {}}", "would share a folder"),
        ("variants: {a: {}}\nseeds: [-1]", "whole numbers"),
        ("variants: {a: {}}\nprotocols: [ICM-O]\npaper: {ICM-O: {b: {auc: 1}}}", "names b"),
        ("variants: {a: {fixed_auxiliary: 'false'}}", "true or false"),
    ],
)
def test_a_wrong_study_names_the_file_and_the_cause(write_study, livefair, text, cause):
    outcome = livefair("ablate", write_study(text), "--dry_run")
    assert outcome.status == 1 and cause in outcome.err and "mine.yaml" in outcome.err


words = st.sampled_from(
    ["a", "ICM-O", "OULU-3", "model", "model.heads", "init_args", "fixed_auxiliary", "../x"]
)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words | st.integers(), inner, max_size=3),
    max_leaves=6,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow], max_examples=100)
@given(st.dictionaries(st.sampled_from(KEYS), values, max_size=2))
def test_any_yaml_gives_a_study_or_a_clear_error(write_study, entries):
    content = {"config": "fas_ocim.yaml", "variants": {"a": None}} | entries
    with contextlib.suppress(CommandError, DataError):
        study = read_study(str(write_study(yaml.safe_dump(content, sort_keys=False), head="")))
        assert study.variants and all(seed >= 0 for seed in study.seeds)

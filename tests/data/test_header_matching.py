import pytest

from concrete_lab.data.schema_inference.header_matching import MIN_CONFIDENCE, match_header


@pytest.mark.parametrize(
    ("header", "material"),
    [
        ("cementdosage", "cement"),
        ("Cemnt", "cement"),
        ("Wat.", "water"),
        ("GGBS", "slag"),
        ("coarse [E]", "coarse"),
        ("Filler", "filler"),
        ("Chemical admixture", "admixture"),
        ("SCM", "mineral_admixture"),
    ],
)
def test_match_header_recognizes_amount(header, material):
    match = match_header(header)
    assert (match.role, match.material) == ("amount", material)
    assert match.confidence >= MIN_CONFIDENCE


@pytest.mark.parametrize("header", ["column AE", "Displacement", "Cement CaO", "Cement type", "FA"])
def test_match_header_gives_no_confident_amount(header):
    match = match_header(header)
    assert match.role != "amount" or match.confidence < MIN_CONFIDENCE


@pytest.mark.parametrize(("typical_value", "material"), [(90, "fly_ash"), (780, "fine")])
def test_match_header_resolves_abbreviation_by_value(typical_value, material):
    assert match_header("FA", typical_value).material == material

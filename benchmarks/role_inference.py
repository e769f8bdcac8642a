"""Column roles that `init` infers after the headers of known tables are perturbed and decoys are added."""

import csv
from collections import Counter
from dataclasses import dataclass

import numpy as np

from benchmarks.role_headers import DECOY_HEADERS, HEADER_VARIANTS, TRANSLATIONS
from concrete_lab.config.loader import load_recipe
from concrete_lab.config.schema.dataset import ReaderOptions
from concrete_lab.data.loading.loader import load_dataset
from concrete_lab.data.readers.table import read_table
from concrete_lab.data.schema_inference.infer_recipe import infer_recipe
from concrete_lab.data.schema_inference.target_columns import AmbiguousTargetError

PERTURBATIONS = ("clean", "rename", "translate", "abbreviate", "misspell", "swap", "decoys", "combined")
SEEDS = range(6000, 6040)
INPUT_ROLES = frozenset({"descriptors", "conditions"})


@dataclass(frozen=True)
class LabeledColumn:
    header: str
    values: object
    expected_roles: frozenset


def make_laboratory_table(rng, mix_count=36, ages=(7, 28)):
    """Return synthetic columns by role, with 6 mixes per source."""

    def draw_amounts(low, high, nonzero_fraction=1.0):
        return np.where(rng.random(mix_count) < nonzero_fraction, rng.uniform(low, high, mix_count), 0).round(
            1
        )

    binder, water, fine = draw_amounts(340, 500), draw_amounts(150, 205), draw_amounts(640, 860)
    fly_ash, slag = draw_amounts(40, 110, 0.6), draw_amounts(50, 120, 0.5)
    mixes = {
        "cement": (binder - fly_ash - slag).round(1), "fly_ash": fly_ash, "slag": slag, "water": water,
        "superplasticizer": draw_amounts(1, 9, 0.8), "fine": fine,
        "coarse": (2350 - binder - water - fine + draw_amounts(0, 50)).round(),
        "source": np.array([f"{'ABCDEFGH'[index // 6]}-group" for index in range(mix_count)]),
    }  # fmt: skip
    table = {role: np.repeat(values, len(ages)) for role, values in mixes.items()}
    age = np.tile(ages, mix_count)
    strength = np.repeat(125 / 14 ** (water / binder), len(ages)) * age / (4 + 0.85 * age)
    return table | {"age": age, "target": (strength + rng.normal(0, 1.5, len(age))).round(1)}


def load_uci_table():
    dataset = load_dataset(load_recipe("uci")[0])
    roles = [column.material.name if column.material else "age" for column in dataset.columns]
    return dict(zip(roles, dataset.values.T, strict=True)) | {"target": dataset.target}


def misspell_header(header, rng):
    index = int(rng.integers(1, len(header) - 1))
    letter = rng.choice(list("aeinorst"))
    return [
        header[:index] + header[index + 1 :],
        header[:index] + header[index] + header[index:],
        header[:index] + header[index + 1] + header[index] + header[index + 2 :],
        header[:index] + letter + header[index + 1 :],
        header.replace(" ", "") + "content",
    ][rng.integers(5)]


def abbreviate_header(header, rng):
    words = header.split()
    return [
        " ".join(word[: rng.integers(3, 5)] + "." for word in words),
        "".join(word[0] for word in words).upper(),
        " ".join(word[0] + word[1:].translate(dict.fromkeys(map(ord, "aeiou"))) for word in words),
    ][rng.integers(3)]


def perturb_headers(roles, perturbation, rng):
    """Return the header of each of `roles`."""
    headers = {role: HEADER_VARIANTS[role][0] for role in roles}
    if perturbation == "translate":
        language = TRANSLATIONS[rng.integers(len(TRANSLATIONS))]
        return {role: language.get(role, header) for role, header in headers.items()}
    if perturbation == "swap":
        # Two columns of different magnitude exchange headers; equal magnitudes leave no evidence.
        first = rng.choice(["cement", "water", "fly_ash", "superplasticizer", "age", "target"])
        second = rng.choice(["fine", "coarse"] if first != "cement" else ["water", "superplasticizer"])
        return headers | {first: headers[second], second: headers[first]}
    for role in roles:
        kind = (
            rng.choice(["rename", "abbreviate", "misspell"]) if perturbation == "combined" else perturbation
        )
        if kind == "rename":
            headers[role] = rng.choice(HEADER_VARIANTS[role][1:])
        elif kind in ("abbreviate", "misspell") and rng.random() < 0.6:
            headers[role] = {"abbreviate": abbreviate_header, "misspell": misspell_header}[kind](
                headers[role], rng
            )
    return headers


def make_decoys(table, rng, decoy_count=4):
    """Return columns that are no amounts, although most of their headers mention a material or a source."""
    row_count, target = len(table["target"]), table["target"]
    amounts = np.column_stack([table[role] for role in ("cement", "water", "fine", "coarse")])
    mix_ids = np.unique(amounts, axis=0, return_inverse=True)[1]
    decoys = []
    for index in rng.choice(len(DECOY_HEADERS), decoy_count, replace=False):
        header, kind, low, high = DECOY_HEADERS[index]
        if kind == "outcome":
            values = np.interp(target, (target.min(), target.max()), (low, high)) * rng.normal(
                1, 0.01, row_count
            )
        elif kind == "total":
            values = sum(table[role] for role in low)
        elif kind == "label":
            values = np.array([f"T{mix_id}" for mix_id in mix_ids])
        else:
            values = rng.uniform(low, high, row_count)[mix_ids]
        expected_roles = {"property": INPUT_ROLES, "label": {"mix_id"}}.get(kind, set())
        values = values if kind == "label" else values.round(2)
        decoys.append(LabeledColumn(header, values, frozenset({"excluded", *expected_roles})))
    return decoys


def count_outcomes(table, perturbation, rng, path):
    """Return the numbers of right, flagged, refused and silently wrong roles, and the wrong headers."""
    headers = perturb_headers(list(table), perturbation, rng)
    columns = [LabeledColumn(str(headers[role]), values, frozenset({role})) for role, values in table.items()]
    columns += make_decoys(table, rng) if perturbation in ("decoys", "combined") else []
    columns = [columns[index] for index in rng.permutation(len(columns))]
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = zip(*(column.values.tolist() for column in columns), strict=True)
        csv.writer(file).writerows([[column.header for column in columns], *rows])
    counts = Counter()
    try:
        inferred = infer_recipe(path)
    except AmbiguousTargetError:
        # The user names the target as the error asks, and the other roles still count.
        counts["refused"] += 1
        target_index = next(i for i, column in enumerate(columns) if "target" in column.expected_roles)
        inferred = infer_recipe(path, read_table(path, ReaderOptions()).column_names[target_index])
    profiles = {profile.name: profile for profile in inferred.profiles}
    wrong_headers = []
    for name, column in zip(inferred.table.column_names, columns, strict=True):
        profile = profiles[name]
        role = profile.material if profile.role == "constituents" else profile.role
        if counts["refused"] and role == "target":
            continue
        if any(guess.startswith(f"{name}: ") for guess in inferred.guesses):
            counts["flagged"] += 1
        elif role in column.expected_roles:
            counts["right"] += 1
        else:
            counts["wrong"] += 1
            wrong_headers.append(f"'{name}' as {role}")
    counts["flags"] = len(inferred.guesses)
    return counts, wrong_headers


def measure_roles(perturbation, seeds, directory, public_tables=()):
    """Return the summed `count_outcomes` of a synthetic table per seed, and of each of `public_tables`."""
    total, wrong_headers = Counter(), []
    for seed in seeds:
        rng = np.random.default_rng([seed, PERTURBATIONS.index(perturbation)])
        for table in (make_laboratory_table(rng), *public_tables):
            counts, headers = count_outcomes(table, perturbation, rng, directory / "mixes.csv")
            total += counts
            wrong_headers += headers
    return total, wrong_headers


def run_role_inference_case(runner):
    """Roles that `init` infers for perturbed headers of the UCI table and of synthetic tables."""
    uci_table = load_uci_table()
    print(f"  {'':12}{'right':>8}{'flagged':>9}{'refused':>9}{'silently wrong':>16}")
    for perturbation in PERTURBATIONS:
        counts, wrong_headers = measure_roles(perturbation, SEEDS, runner.directory, [uci_table])
        numbers = f"{counts['right']:8}{counts['flagged']:9}{counts['refused']:9}{counts['wrong']:16}"
        print(f"  {perturbation:12}{numbers}  {', '.join(sorted(set(wrong_headers)))}")

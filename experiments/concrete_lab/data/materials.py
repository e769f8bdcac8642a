"""Built-in constituent materials, with typical particle densities in kg/m³."""

from collections.abc import Sequence

from concrete_lab.config.schema.dataset import Recipe
from concrete_lab.data.dataset import Column, Material
from concrete_lab.errors import ConfigKeyError, format_unknown_name
from concrete_lab.utils.text import make_comparison_key

MATERIALS = {
    material.name: material
    for material in (
        Material("cement", "cement", 3150),
        Material("fly_ash", "addition", 2300),
        Material("slag", "addition", 2900),
        Material("silica_fume", "addition", 2200),
        Material("metakaolin", "addition", 2500),
        Material("rice_husk_ash", "addition", 2100),
        Material("limestone", "addition", 2700),
        Material("mineral_admixture", "addition", 2500),
        Material("water", "water", 1000),
        Material("fine", "fine", 2650),
        Material("recycled_fine", "fine", 2300, recycled=True),
        Material("coarse", "coarse", 2680),
        Material("recycled_coarse", "coarse", 2420, recycled=True),
        Material("superplasticizer", "admixture", 1100),
        Material("admixture", "admixture", 1050),
        Material("fibre", "fibre", 7850),  # steel; other fibres are declared with their own density
        Material("other", "other", 2500),
    )
}


def resolve_materials(recipe: Recipe) -> dict[str, Material]:
    """Return the material of each constituent column of `recipe`."""
    custom_materials = {
        name: Material(name, config.kind, config.density, config.recycled)
        for name, config in recipe.materials.items()
    }
    materials = MATERIALS | custom_materials
    for column, name in recipe.constituents.items():
        if name not in materials:
            hint = "Or define it under `materials`, with its class and density."
            raise ConfigKeyError(
                ("dataset", "constituents", column),
                f"{format_unknown_name('material', name, materials)} {hint}",
            )
    return {column: materials[name] for column, name in recipe.constituents.items()}


def match_columns(name: str, columns: Sequence[Column]) -> list[Column]:
    """Return the column called `name`, or else the columns of that material, ignoring case and spaces."""
    key = make_comparison_key(name)
    return [column for column in columns if make_comparison_key(column.name) == key] or [
        column for column in columns if column.material and make_comparison_key(column.material.name) == key
    ]

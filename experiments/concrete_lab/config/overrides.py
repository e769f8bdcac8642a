"""Merging and assignment of config trees, for `--set`, variants and `extends`."""

import re
from pathlib import Path

from concrete_lab.config.yaml_tree import MAX_NESTING_DEPTH, YamlNode, parse_tree
from concrete_lab.errors import InputError

_KEY = r'"[^"]+"|[^."=]+'
_ASSIGNMENT = re.compile(rf"((?:{_KEY})(?:\.(?:{_KEY}))*)=(.*)", re.DOTALL)
_DISCRIMINATOR_KEYS = ("type", "split")


def merge_trees(base: YamlNode | None, override: YamlNode) -> YamlNode:
    """Merge `override` into `base`: mappings merge by key, null deletes a key, other values replace."""
    if base is None or not isinstance(base.value, dict) or not isinstance(override.value, dict):
        return override
    if any(_changes_value(base, override, key) for key in _DISCRIMINATOR_KEYS):
        return override  # the keys of one model type or split kind are invalid for another
    entries = dict(base.value)
    for key, node in override.value.items():
        if node.value is None and key in entries:
            del entries[key]
        else:
            entries[key] = merge_trees(entries.get(key), node)
    return base.with_value(entries)


def _changes_value(base: YamlNode, override: YamlNode, key: str) -> bool:
    old, new = base.get_child(key), override.get_child(key)
    return bool(old and new and isinstance(new.value, str) and old.value != new.value)


def parse_assignment(text: str) -> tuple[list[str], YamlNode]:
    """Parse `a.b."c.d"=VALUE` into the key path and the YAML tree of VALUE."""
    origin = f"--set {text[:80]}"
    match = _ASSIGNMENT.fullmatch(text)
    keys = [key.strip().strip('"') for key in re.findall(_KEY, match[1])] if match else []
    if not match or len(keys) > MAX_NESTING_DEPTH:
        raise InputError(f"{origin}: expected KEY=VALUE, such as --set models.xgb.params.max_depth=4")
    return keys, parse_tree(match[2], origin, Path.cwd(), with_line_numbers=False)


def assign_value(tree: YamlNode | None, keys: list[str], value: YamlNode) -> YamlNode:
    """Return a copy of `tree` with `value` at the path `keys`. A null `value` deletes an existing key."""
    if not keys:
        return value
    key, remaining_keys = keys[0], keys[1:]
    if tree is not None and isinstance(tree.value, list):
        if key not in map(str, range(len(tree.value))):
            raise InputError(
                f"{value.location}: invalid index '{key}' for a list of length {len(tree.value)}. "
                "Indices start at 0."
            )
        items = list(tree.value)
        items[int(key)] = assign_value(items[int(key)], remaining_keys, value)
        return tree.with_value(items)
    if tree is None or not isinstance(tree.value, dict):
        tree = value.with_value({})
    entries = dict(tree.value)
    if not remaining_keys and value.value is None and key in entries:
        del entries[key]
    else:
        entries[key] = assign_value(entries.get(key), remaining_keys, value)
    return tree.with_value(entries)

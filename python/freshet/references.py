"""References to environment variables, written `${env:NAME}`, which keep secrets out of files."""

import re
from collections.abc import Mapping
from typing import Any

_REFERENCE = re.compile(r"\$\{env:(\w+)\}", re.ASCII)


def resolve_references(key: str, value: Any, environment: Mapping[str, str]) -> Any:
    """Replaces each reference in the strings of `value`, which may be nested in dicts and lists.

    Raises `ValueError`, naming the setting `key`, if a variable is not in `environment`.
    """

    def get_variable(reference: re.Match[str]) -> str:
        if reference[1] not in environment:
            raise ValueError(
                f"{key} refers to environment variable {reference[1]}, which is not set; "
                "set it for this process"
            )
        return environment[reference[1]]

    if isinstance(value, dict):
        return {name: resolve_references(key, item, environment) for name, item in value.items()}
    if isinstance(value, list):
        return [resolve_references(key, item, environment) for item in value]
    return _REFERENCE.sub(get_variable, value) if isinstance(value, str) else value


def redact_references(message: str, unresolved: str, environment: Mapping[str, str]) -> str:
    """Replaces, in `message`, the value of each reference in `unresolved` with that reference."""
    references: dict[str, str] = {}
    for reference in _REFERENCE.finditer(unresolved):
        if value := environment.get(reference[1]):
            references[value] = references[repr(value)[1:-1]] = reference[0]
    if not references:
        return message
    longest_first = sorted(references, key=len, reverse=True)
    return re.sub("|".join(map(re.escape, longest_first)), lambda value: references[value[0]], message)

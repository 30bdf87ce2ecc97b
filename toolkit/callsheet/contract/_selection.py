"""Select operations by name, tag or glob, as `include` does."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from callsheet._i18n import S_
from callsheet._text import find_closest_match
from callsheet.contract._errors import ContractError


def select_by_label(labels: Mapping[str, Iterable[str]], include: Iterable[str]) -> list[str]:
    """Return the operation names that `include` selects, in the order of `labels`.

    `labels` maps each name to its other labels, such as tags. An entry of `include` is a name, a
    label, or a glob over both. An entry that matches nothing raises `ContractError`.
    """
    names_by_label: dict[str, list[str]] = {}
    for name, other_labels in labels.items():
        for label in {name, *other_labels} - {""}:
            names_by_label.setdefault(label, []).append(name)
    selected: set[str] = set()
    for entry in include:
        if entry in names_by_label:
            matches = [entry]
        else:
            matches = [label for label in names_by_label if fnmatchcase(label, entry)]
        if not matches:
            nearest = find_closest_match(entry, names_by_label)
            raise ContractError(
                "include: "
                + S_(t"No operation or tag matches {entry!r}. The nearest is {nearest!r}.")
            )
        selected.update(name for label in matches for name in names_by_label[label])
    return [name for name in labels if name in selected]

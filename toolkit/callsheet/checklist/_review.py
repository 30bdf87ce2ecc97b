"""A finished review, which displays itself in a notebook and in a terminal."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

from callsheet._atomic import write_files
from callsheet._drill_report import AppReport
from callsheet._i18n import S_, get_language, use_language
from callsheet._json import dump_json
from callsheet.checklist._context import ReviewContext
from callsheet.checklist._drill import assign_observations
from callsheet.checklist._loading import LoadedInput
from callsheet.checklist._rendering import render_html, render_markdown, render_text
from callsheet.checklist._report import Report
from callsheet.contract import Contract, ContractError

type ReportFormat = Literal["text", "md", "html", "json"]

_FORMATS_BY_SUFFIX: dict[str, ReportFormat] = {
    ".txt": "text",
    ".md": "md",
    ".html": "html",
    ".json": "json",
}


class Review(Report):
    """One `verdict`, with the `risks`, `findings` and `questions` behind it."""

    @classmethod
    def from_contracts(
        cls, contracts: Sequence[Contract], name: str = "", drills: Sequence[AppReport] = ()
    ) -> Self:
        """Review `contracts` together, as the feature called `name`, with the reports `drills`."""
        pairs = zip(contracts, assign_observations(contracts, drills), strict=True)
        contexts = [
            ReviewContext(contract, [other for other in contracts if other is not contract], seen)
            for contract, seen in pairs
        ]
        return cls(contexts, name)

    @classmethod
    def from_inputs(cls, inputs: Sequence[LoadedInput]) -> Self:
        """Review the contracts of all `inputs` together."""
        contracts = [contract for each in inputs for contract in each.contracts]
        if not contracts:
            raise ContractError(S_("A drill report is not enough. Also name a contract to review."))
        names = [each.feature_name for each in inputs if each.contracts]
        drills = [drill for each in inputs for drill in each.drills]
        return cls.from_contracts(contracts, names[0] if len(names) == 1 else "", drills)

    def render(self, format: ReportFormat = "text") -> str:
        """Return the report in `format`: `text`, `md`, `html` or `json`, which is English."""
        with use_language(get_language()):  # Each message would otherwise read the environment.
            return self._render_format(format)

    def _render_format(self, format: ReportFormat) -> str:
        match format:
            case "text":
                return render_text(self)
            case "md":
                return render_markdown(self)
            case "html":
                return render_html(self, is_page=True)
            case "json":
                return dump_json(self.to_dict(), indent=2) + "\n"
        raise ValueError(f"format is {format!r}, but it must be text, md, html or json.")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report to `path`, in the format that its suffix names."""
        file = Path(path)
        if file.suffix.lower() not in _FORMATS_BY_SUFFIX:
            raise ValueError(f"path is {file}, but it must end in .txt, .md, .html or .json.")
        write_files({file: self.render(_FORMATS_BY_SUFFIX[file.suffix.lower()])})

    def __repr__(self) -> str:
        return self.render().rstrip()

    def _repr_html_(self) -> str:
        return render_html(self)

"""The `pagination` section of an operation."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from callsheet._i18n import S_
from callsheet.contract._section import HeaderName, Lowercase, Section, TrimmedStr

MAX_PAGES = 10_000


class Pagination(Section):
    style: Annotated[Literal["link", "cursor", "page", "offset"], Lowercase]
    next: TrimmedStr | None = Field(None, description="The body's field for the cursor or link")
    next_header: HeaderName | None = Field(None, description="The header for the cursor or link")
    param: TrimmedStr | None = Field(None, description="The query key or body.NAME of the position")
    more: TrimmedStr | None = Field(None, description="A body flag that is false on the last page")
    done: TrimmedStr | None = Field(None, description="A body flag that is true on the last page")
    start: int | None = Field(None, ge=0, description="The page or offset of the first request")
    max_pages: int | None = Field(None, ge=1, le=MAX_PAGES, description="Stop after this many")

    @model_validator(mode="after")
    def _validate_key_combination(self) -> Self:
        if self.next and self.next_header:
            raise ValueError(S_("Give 'next' or 'next_header', not both."))
        if self.more and self.done:
            raise ValueError(S_("Give 'more' or 'done', not both."))
        if self.style == "cursor" and not ((self.next or self.next_header) and self.param):
            raise ValueError(
                S_(
                    "A cursor needs 'next' or 'next_header' (where it arrives), and 'param' (how "
                    "it is sent)."
                )
            )
        return self

    @property
    def is_numeric(self) -> bool:
        """Whether the client computes each position, as opposed to reading it from a response."""
        return self.style in ("page", "offset")

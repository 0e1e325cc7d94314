"""How a user describes a screen's table."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, field_validator, model_validator

from skerry.models.core.errors import InputError


def _names(value: object) -> object:
    if isinstance(value, str | int | float):
        return (str(value),) if value != "" else ()
    return [str(each) for each in value if each != ""] if hasattr(value, "__iter__") else value


def _several(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


_Names = Annotated[tuple[str, ...], BeforeValidator(_names)]


class ScreenLayout(BaseModel):
    """A column is named by its header, or by a pattern in which * and ? are wildcards."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    curve: _Names | None = None  # the id columns; none of them makes the table one curve
    dose: _Names = ()
    response: _Names = ()
    sd: _Names = ()
    repeat: _Names = ()  # the columns that name independent repeats, such as days
    pool: _Names = ()  # columns whose values are all replicates, whatever they look like
    wide: bool = False  # a column for each curve
    doses: Literal["above", "headers"] | tuple[float, ...] | None = None  # a row for each curve
    dose_scale: Literal["linear", "log10", "log2", "ln"] | None = None
    missing: _Names = ()  # texts that stand for no reading, besides the usual ones
    plate: _Names | None = None
    control: _Names = ()
    positive_control: _Names = ()
    control_column: str | None = None
    plate_map: Annotated[tuple[Any, ...], BeforeValidator(_several)] = ()  # files or tables
    dose_unit: str | None = None  # where the table gives none
    compare: str | None = None  # COLUMN=VALUE

    @property
    def compared(self) -> tuple[str, str]:
        """The id column in which compared curves differ, and the value of their reference."""
        column, _, value = (self.compare or "").partition("=")
        return column.strip(), value.strip()

    @field_validator("compare", mode="before")
    @classmethod
    def _column_and_value(cls, value: Any) -> Any:
        if isinstance(value, dict) and len(value) == 1:
            value = "=".join(map(str, *value.items()))
        if not isinstance(value, str) or not re.fullmatch(r"(?s)\s*[^=\s][^=]*=.*", value):
            raise ValueError("give an id column and the reference's value, as in cell_line=HeLa")
        return value

    @field_validator("doses", mode="before")
    @classmethod
    def _dose_list(cls, value: Any) -> Any:
        if value is None or (isinstance(value, str) and value in ("above", "headers")):
            return value
        try:
            items = re.split(r"[,\s]+", value.strip(", ")) if isinstance(value, str) else value
            return tuple(map(float, items))
        except (TypeError, ValueError):
            raise ValueError("give numbers such as 0,0.1,1, or 'headers', or 'above'") from None

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if self.doses is not None and (self.dose or self.wide):
            raise ValueError("--doses is for a curve in each row, so leave out --dose and --wide")
        if self.plate_map and (self.doses is not None or self.wide):
            raise ValueError("the plate map gives the doses, so leave out --doses and --wide")
        if not self.plate_map:  # whose controls may yet be known by their names
            self.check_controls()
        return self

    def check_controls(self) -> None:
        if not self.control and (self.plate or self.positive_control or self.control_column):
            raise InputError("normalising needs --control, the name of the vehicle's wells")

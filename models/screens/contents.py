"""Decides what the fields of a plate map are: the ids, the doses and the controls."""

import re
from collections import defaultdict

import numpy as np

from skerry.models.core.arrays import Bools, Ints
from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted, suggestion
from skerry.models.screens.conditions import is_replication
from skerry.models.screens.doses import NUMBER_AND_UNIT, is_dose
from skerry.models.screens.layout import ScreenLayout
from skerry.models.screens.picker import REMARKS, UNITS, USUAL
from skerry.models.screens.units import is_unit
from skerry.models.tables.headers import Names, fold
from skerry.models.tables.labels import Kind, kind_of

# Folded names. Of several, the first that fits is taken.
_DOSES = (rf"({USUAL['dose']})([(\[].*[)\]])?", r".*(dose|conc).*")
_IDS = (
    r"curve.*",
    r"(compound|cpd|cmpd|drug|inhibitor|agonist|ligand|antibody|chemical|fluid)s?(id|name)?",
    r"(treatment|sample|content|name|id)s?(id|name)?",
)
_ROLES = re.compile(r"(well|sample)?(role|type)s?|controls?(type)?")
_VEHICLES = (r"dmso|vehicle|veh|untreated", r"neg(ative)?\.?-?(control|ctrl|con)?")
_POSITIVES = (
    r"pos(itive)?\.?-?(control|ctrl|con)?",
    r"blanks?|blk|no-?cells?|cell-?free|medi(a|um)(only)?|background",
)
_EMPTY = re.compile(r"-*|x|empty|unused|none|n/?a")
_NAME_AND_DOSE = re.compile(rf"(.+?)[\s_;:@|,]+\(?({NUMBER_AND_UNIT.pattern})\)?")


class Contents:
    """`fields` has a text for each mapped well. `layout` names their columns once joined."""

    def __init__(
        self,
        source: str,
        fields: dict[str, list[str]],
        plate: Ints,
        layout: ScreenLayout,
        finds_controls: bool,
    ) -> None:
        self._source, self.fields, self.doubts = source, dict(fields), list[str]()
        self._values = {name: set(map(fold, set(texts))) for name, texts in fields.items()}
        dose = self._dose_field(layout)
        ids = self._id_fields(layout, dose)
        layout = layout.model_copy(update={"dose": (dose,), "curve": tuple(ids)})
        if finds_controls and "control" not in layout.model_fields_set:
            layout = self._with_usual_controls(layout, plate)
        controls = set(map(fold, (*layout.control, *layout.positive_control)))
        marker = Names(self.fields).find(layout.control_column or "")
        if controls and not layout.control_column:
            holding = [name for name in self.fields if controls <= self._values[name]]
            if holding and not set(holding) & set(ids):
                marker = holding[0]
                layout = layout.model_copy(update={"control_column": marker})
        self.layout = layout
        is_control = np.zeros(len(plate), np.bool_)
        for name in [marker] if marker else set(ids) & set(self.fields):
            is_control |= self._where(name, controls)
        self.used: Bools = is_control | self._samples(ids, dose, is_control)

    def _where(self, field: str, folded: set[str]) -> Bools:
        texts = {text for text in set(self.fields[field]) if fold(text) in folded}
        return np.array([text in texts for text in self.fields[field]], np.bool_)

    def _blank(self, field: str) -> Bools:
        return self._where(field, set(filter(_EMPTY.fullmatch, self._values[field])))

    def _samples(self, ids: list[str], dose: str, is_control: Bools) -> Bools:
        """Leave out the wells with no name, and those of a name that has no dose anywhere."""
        dosed = ~self._blank(dose) & ~is_control
        if not ids or ids[0] not in self.fields:
            return dosed
        names = np.array(self.fields[ids[0]], object)
        named = (names != "") & ~(self._blank(ids[0]) & ~dosed) & ~is_control
        has_dose = set(names[named & dosed & ~self._where(dose, {"0", "0.0"})])
        kept = named & np.array([name in has_dose for name in names], np.bool_)
        if idle := sorted(set(names[named & ~kept])):
            self.doubts.append(
                f"the wells of {listed(idle)} have no dose, and were left out; name any controls "
                "with --control and --positive-control"
            )
        if unnamed := int((dosed & (names == "")).sum()):
            self.doubts.append(f"{unnamed:,} wells have a dose but no {ids[0]}, and were left out")
        return np.asarray(kept)

    def _dose_field(self, layout: ScreenLayout) -> str:
        fields = [name for name in self.fields if not UNITS.fullmatch(fold(name))]
        for name in layout.dose[:1]:
            if found := Names(fields).find(name):
                return found
            raise InputError(
                f"{self._source}: --dose: the map has no {quoted(name)}.{suggestion(name, fields)}"
            )
        numeric = [
            name
            for name in fields
            if 2 * sum(map(is_dose, self._values[name])) > len(self._values[name])
            and not is_replication(name)
        ]
        kinds = [[name for name in fields if re.fullmatch(each, fold(name))] for each in _DOSES]
        found_ = next(filter(None, [*kinds, [n for n in numeric if is_unit(n)], numeric]), [])
        if len(found_) == 1:
            return found_[0]
        if not found_ and any(map(self._split, fields)):
            return "dose"
        raise InputError(
            f"{self._source}: it is unclear which of {listed(found_ or fields)} gives the doses. "
            "Name it with --dose, or add a grid or a column 'dose'."
        )

    def _split(self, field: str) -> bool:
        """Divide cells such as "Drug A 10 nM" into the name and the dose, if they are such."""
        parts = {text: _NAME_AND_DOSE.fullmatch(text) for text in set(self.fields[field])}
        doses = defaultdict(set)
        for part in filter(None, parts.values()):
            doses[part[1]].add(part[2])
        # Numbers that only count, as in Sample 1 to Sample 8, are no doses.
        series = [
            each
            for each in doses.values()
            if len(each) > 2 and each != {str(n + 1) for n in range(len(each))}
        ]
        if 2 * len(series) <= len(doses):
            return False
        pairs = [(p[1], p[2]) if (p := parts[text]) else (text, "") for text in self.fields[field]]
        for name, texts in zip((field, "dose"), zip(*pairs, strict=True), strict=True):
            self.fields[name], self._values[name] = list(texts), set(map(fold, set(texts)))
        return True

    def _id_fields(self, layout: ScreenLayout, dose: str) -> list[str]:
        """Return the compound, and the conditions that vary. Others join if they divide curves."""
        if layout.curve is not None:
            return [Names(self.fields).find(name) or name for name in layout.curve]
        other = {*map(fold, (dose, *layout.repeat, *layout.pool, layout.control_column or ""))}
        fields = [
            name
            for name in self.fields
            if fold(name) not in other
            and not is_replication(name)
            and not (UNITS.fullmatch(fold(name)) or re.fullmatch(REMARKS, fold(name)))
        ]
        usual = [name for each in _IDS for name in fields if re.fullmatch(each, fold(name))]
        first = (usual or [name for name in fields if not _ROLES.fullmatch(fold(name))])[:1]
        varied = [
            name
            for name in fields
            if (kind_of(name) is Kind.CONDITION or fold(name) in ("line", "cells", "target"))
            and len(self._values[name] - {""}) > 1
        ]
        return list(dict.fromkeys([*first, *varied]))

    def _with_usual_controls(self, layout: ScreenLayout, plate: Ints) -> ScreenLayout:
        """Take a name for a control if it is on every plate, and has no series of doses."""
        dose, plates = np.array(self.fields[layout.dose[0]], object), len(np.unique(plate))

        def usual(field: str, patterns: tuple[str, ...]) -> tuple[str, ...]:
            for pattern in patterns:
                found = {text for text in self._values[field] if re.fullmatch(pattern, text)}
                wells = self._where(field, found)
                if len(np.unique(plate[wells])) == plates and len(set(dose[wells])) < 3:
                    return tuple(sorted(set(np.array(self.fields[field], object)[wells])))
            return ()

        roles = [name for name in self.fields if _ROLES.fullmatch(fold(name))]
        given = Names(self.fields).find(layout.control_column or "")
        for field in [given] if given else [*roles, *(layout.curve or ())[:1]]:
            if field in self.fields and (control := usual(field, _VEHICLES)):
                positive = layout.positive_control or usual(field, _POSITIVES)
                self.doubts.append("the controls were known by their names; --control sets others")
                changes = {"control": control, "positive_control": positive}
                return layout.model_copy(
                    update=changes
                    | {"control_column": given or (field if field in roles else None)}
                )
        return layout

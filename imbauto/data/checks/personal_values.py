"""Remove email addresses from the schema and the notices."""

import re
from dataclasses import replace

import numpy as np

from imbauto.arrays import Floats
from imbauto.data.parsing.formats import Category
from imbauto.data.schema import Schema
from imbauto.notices import Notice

_EMAIL = re.compile(r"[\w.%+-]{1,64}@[\w-]+(\.[\w-]+)*\.[^\W\d_]{2,}")


def remove_email_levels(
    schema: Schema, X: Floats, protected_columns: set[str]
) -> tuple[Schema, list[str], list[str]]:
    """Remove the levels that contain an email address, recoding `X` in place.

    Return the schema, the columns that are mostly addresses (unchanged, for the caller to drop),
    and the columns whose addresses became missing values.
    """
    formats = list(schema.formats)
    email_columns, recoded_columns = [], []
    for index, name in enumerate(schema.used_columns):
        category = formats[index]
        if not isinstance(category, Category) or name in protected_columns:
            continue
        levels = category.levels
        is_email = np.array(["@" in level and bool(_EMAIL.search(level)) for level in levels])
        if not is_email.any():
            continue
        codes = X[:, schema.sources.index(name)]
        is_present = ~np.isnan(codes)
        old_codes = codes[is_present].astype(np.intp)
        if is_email[old_codes].mean() > 0.5:
            email_columns.append(name)
            continue
        codes[is_present] = np.where(is_email, np.nan, np.cumsum(~is_email) - 1)[old_codes]
        formats[index] = Category(tuple(levels[code] for code in np.flatnonzero(~is_email)))
        recoded_columns.append(name)
    return replace(schema, formats=tuple(formats)), email_columns, recoded_columns


def redact_notices(notices: list[Notice], dropped_columns: set[str]) -> list[Notice]:
    """Omit the parsing notices of `dropped_columns`, and mask email addresses in the others."""
    return [
        Notice(notice.kind, _EMAIL.sub("<email address>", notice.message))
        for notice in notices
        if not any(repr(name) in notice.message for name in dropped_columns)
    ]

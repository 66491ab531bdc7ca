"""The subprocess that parses a workbook under a memory limit. It runs as a script.

calamine allocates a sheet's entire bounding box, copies a shared string into every cell that uses
it, and aborts the process when an allocation fails.

The arguments are the limit in bytes and, optionally, a sheet name. Standard input is the workbook.
Standard output is a sequence of pickles: a dict that describes the sheet or the error, and then
each row, with None for an empty one.
"""

import io
import pickle
import sys
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

SCRIPT_PATH = __file__
MEMORY_ERROR_STATUS = 3


def write_sheet(sheet_name: str | None = None) -> None:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    visible_names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible
    ]
    candidates = [name for name in workbook.sheet_names if name == sheet_name]
    sheet = _choose_sheet(workbook, visible_names if sheet_name is None else candidates)
    _send_message(
        {
            "name": None if sheet is None else sheet.name,
            "names": workbook.sheet_names,
            "visible_names": visible_names,
        }
    )
    if sheet is not None:
        for row in sheet.iter_rows():
            _send_message(None if row.count("") == len(row) else row)


def _choose_sheet(workbook: CalamineWorkbook, names: list[str]) -> CalamineSheet | None:
    """Select a sheet, preferring one with several columns, since a cover sheet has only one."""
    fallback_sheet = None
    for name in names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.width > 1:
            return sheet
        if fallback_sheet is None and sheet.height:
            fallback_sheet = sheet
    return fallback_sheet


def _limit_memory(max_bytes: int) -> None:
    # Other systems do not apply RLIMIT_DATA to memory maps.
    if sys.platform == "linux":
        import resource

        current_bytes, hard_bytes = resource.getrlimit(resource.RLIMIT_DATA)
        if current_bytes == resource.RLIM_INFINITY or current_bytes > max_bytes:
            resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, hard_bytes))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _send_message(message: Any) -> None:
    pickle.dump(message, sys.stdout.buffer)


if __name__ == "__main__":
    _limit_memory(int(sys.argv[1]))
    try:
        write_sheet(*sys.argv[2:])
    except CalamineError as error:
        # calamine checks the largest bounding boxes itself, and has no exception type for them.
        if "Cell limit exceeded" in str(error):
            sys.exit(MEMORY_ERROR_STATUS)
        _send_message({"error": str(error)})
    except MemoryError:
        sys.exit(MEMORY_ERROR_STATUS)

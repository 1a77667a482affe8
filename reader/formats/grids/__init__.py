"""The sheets of an .xlsx, .ods or .xls file.

The libraries for the first two either fill in every cell up to the farthest, or hide formats or merged cells.
"""

from collections.abc import Iterator

from reader.formats.cells import Sheet
from reader.formats.files import ZIP_SIGNATURE, check_packing, check_size
from reader.formats.grids.ods import ods_sheets
from reader.formats.grids.xlsx import xlsx_sheets
from reader.formats.packages import Package


def sheets_in(content: bytes, with_hidden: bool = True) -> Iterator[Sheet]:
    """Read a workbook as what its bytes say that it is, with or without its hidden sheets."""
    if not content.startswith(ZIP_SIGNATURE):
        from reader.formats.grids.xls import xls_sheets

        return xls_sheets(content, with_hidden)
    package = Package(content)
    check_size(package.unpacked_size)
    check_packing(package.unpacked_size, len(content))
    return ods_sheets(package, with_hidden) if "content.xml" in package else xlsx_sheets(package, with_hidden)

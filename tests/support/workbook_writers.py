"""Writers of minimal xlsx and ods files."""

import zipfile

import openpyxl


def write_xlsx(path, rows, merged=(), formats=None):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for cells in merged:
        workbook.active.merge_cells(cells)
    for cell, number_format in (formats or {}).items():
        workbook.active[cell].number_format = number_format
    workbook.save(path)
    return path


def format_ods_cell(value, value_type="float", attributes=""):
    if isinstance(value, str):
        content = f'office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return f"<table:table-cell {attributes} {content}"
    return f'<table:table-cell {attributes} office:value-type="{value_type}" office:value="{value}"/>'


def write_ods(path, *rows, suffix=""):
    """Write `rows`, each a pair of XML attributes and cells, to an ods file."""
    body = "".join(
        f"<table:table-row {attributes}>{''.join(cells)}</table:table-row>" for attributes, cells in rows
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml", f'<body><table:table table:name="S">{body}{suffix}</table:table></body>'
        )
    return path

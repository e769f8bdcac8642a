"""Console output of `concrete audit`."""

from rich.table import Table
from rich.text import Text

from concrete_cli.console import make_table, print_definition_list, print_text, sanitize_text, stdout_console
from concrete_lab.data.audit import AuditReport, Finding
from concrete_lab.utils.text import format_count, format_row_ranges

SEVERITY_STYLES = {"problem": "bold red", "note": "dim"}


def show_audit(audit: AuditReport) -> None:
    size = f"{format_count(audit.rows, 'row')}, {format_count(audit.mixes, 'mix')}"
    sources = format_count(audit.sources, "source") if audit.sources else "no source column"
    print_text(f"{audit.name}: {size}, {sources}", "bold")
    basis = f", on {audit.basis}" if audit.basis else ""
    print_text(
        f"'{audit.target}' averages {_format_statistic(audit.target_mean)} {audit.target_unit}{basis}."
    )
    stdout_console.print(_make_statistics_table(audit))
    notes = [(Text("reading", SEVERITY_STYLES["note"]), note) for note in audit.notes]
    print_definition_list([*map(_format_finding, audit.findings), *notes], term_style="")
    problems = format_count(len(audit.problems), "problem")
    verdict = f"{problems} to look at." if audit.problems else "No problems found."
    print_text(f"\n{verdict} Rows count from 1 below the header; --json lists them all.", "bold")


def _format_finding(finding: Finding) -> tuple[Text, Text]:
    message = Text(sanitize_text(finding.message))
    if finding.rows and finding.check != "copied_block":
        noun = "Rows" if len(finding.rows) > 1 else "Row"
        message.append(f" {noun} {format_row_ranges(finding.rows)}.", "dim")
    return Text(finding.severity, SEVERITY_STYLES[finding.severity]), message


def _make_statistics_table(audit: AuditReport) -> Table:
    rows = []
    for column in audit.columns:
        suffix = f" ({format_count(column.distinct, 'label')})" if column.mean is None else ""
        statistics = (column.mean, column.std, column.minimum, column.median, column.maximum)
        correlation = "" if column.correlation is None else f"{column.correlation:.2f}"
        rows.append(
            [column.name + suffix, f"{column.count:,}", *map(_format_statistic, statistics), correlation]
        )
    return make_table(["column"], ["n", "mean", "sd", "min", "median", "max", "r"], rows, show_edge=True)


def _format_statistic(value: float | None) -> str:
    return "" if value is None else f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"

"""Data quality checks that fit no model."""

from concrete_lab.data.audit.findings import AuditReport, Finding
from concrete_lab.data.audit.run_checks import audit_dataset

__all__ = ["AuditReport", "Finding", "audit_dataset"]

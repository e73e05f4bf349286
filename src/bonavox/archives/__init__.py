"""Work through an archive of recorded calls: enroll from it, link its callers, report on one."""

from bonavox.archives.enrolling import Failure, ListedEnrollment, enroll_list, write_failures
from bonavox.archives.linking import Caller, Links, link
from bonavox.archives.report import write_report
from bonavox.evidence.prompts import KnownPrompts

__all__ = [
    "Caller",
    "Failure",
    "KnownPrompts",
    "Links",
    "ListedEnrollment",
    "enroll_list",
    "link",
    "write_failures",
    "write_report",
]

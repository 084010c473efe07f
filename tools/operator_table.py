"""Rewrites the table in docs/operators.md from the operators of the installed Ridgeline."""

import itertools
import re
from pathlib import Path

import ridgeline as rl

PAGE = Path(__file__).parents[1] / "docs" / "operators.md"
HEADER = "| Family | Operators |\n|---|---|\n"


def updated(page: str) -> str:
    table = HEADER
    for (family, domain), rows in itertools.groupby(
        rl.operators(), lambda row: (row["family"], row["domain"])
    ):
        title = f"{family}, in `{domain}`" if domain else family
        names = " ".join(f"`{row['name']}`" for row in rows)
        table += f"| {title} | {names} |\n"
    (old,) = re.findall(re.escape(HEADER) + r"(?:\|.*\n)*", page)
    return page.replace(old, table)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")

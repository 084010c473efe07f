"""The list of operators, and the page that is made from it."""

import onnx
import operator_table
import ridgeline as rl


def test_the_docs_are_current():
    page = operator_table.PAGE.read_text(encoding="utf-8")
    assert operator_table.updated(page) == page, "run `python tools/operator_table.py`"


def test_each_operator_is_followed_from_its_first_opset_or_the_seventh():
    first = {}
    for schema in onnx.defs.get_all_schemas_with_history():
        if not schema.domain:
            first[schema.name] = min(schema.since_version, first.get(schema.name, 99))
    ours = {row["name"]: row["since"] for row in rl.operators() if not row["domain"]}
    assert ours.keys() - first.keys() == {"SimplifiedLayerNormalization"}
    late = [name for name, since in ours.items() if since > max(first.get(name, 0), 7)]
    assert late == []

"""Each code of an `InputError` has a message for the page."""

import ast

from hinting.core.fileio import PACKAGE_DIRECTORY
from hinting.web.messages import _TEMPLATES


def test_each_error_code_has_a_template():
    sources = (path.read_text() for path in PACKAGE_DIRECTORY.rglob("*.py"))
    codes = {
        node.args[1].value
        for source in sources
        if "InputError(" in source
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "InputError"
    }
    assert codes == set(_TEMPLATES)

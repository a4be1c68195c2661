"""The code of the examples in a checkout's pages and docstrings."""

import ast
import doctest

from markdown_it import MarkdownIt


def examples_in(root):
    """For each page or documented object, its [language, code] blocks in order."""
    found = {}
    for page in [root / "README.md", *sorted((root / "docs").rglob("*.md"))]:
        tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
        fences = [token for token in tokens if token.type == "fence"]
        found[page.name] = [[t.info, t.content] for t in fences if t.info in ("python", "sh")]
    for source in sorted((root / "python").rglob("*.py")):
        if ">>>" not in (text := source.read_text(encoding="utf-8")):
            continue
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                lines = doctest.DocTestParser().get_examples(ast.get_docstring(node) or "")
                if lines:
                    found[node.name] = [["docstring", line.source] for line in lines]
    return {name: blocks for name, blocks in found.items() if blocks}

"""The manual's examples for PyTorch run."""

import pytest

import hybrid.torch as ht
from tests.support.manual import blocks


@pytest.mark.parametrize("page", ["README.md", "docs/torch.md"])
def test_python_examples_run(page):
    examples = blocks(page, "python")
    first = next(i for i, example in enumerate(examples) if "import torch" in example)
    try:
        exec("\n".join(examples[first:]), {})
    finally:
        ht.uninstall()

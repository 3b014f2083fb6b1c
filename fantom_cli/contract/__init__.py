"""What every method and data set promises, as tests for pytest. See docs/extending.md."""

import pytest

# Before they are imported, so that a broken promise shows the values that broke it.
pytest.register_assert_rewrite(f"{__name__}.method_promises", f"{__name__}.source_promises")

from fantom_cli.contract.candidate import MethodUnderTest, SourceUnderTest  # noqa: E402
from fantom_cli.contract.cases import parametrize_with_promises  # noqa: E402

__all__ = ["MethodUnderTest", "SourceUnderTest", "parametrize_with_promises"]

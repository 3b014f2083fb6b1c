from granger import METHOD
from ring import SOURCE

from fantom_cli.contract import MethodUnderTest, SourceUnderTest, parametrize_with_promises


@parametrize_with_promises(
    MethodUnderTest(METHOD, exempt={"lag_0": "finds lagged edges only"}), SourceUnderTest(SOURCE)
)
def test_contract(promise):
    promise()

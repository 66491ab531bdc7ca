import pytest

import imbauto


@pytest.mark.parametrize("check", imbauto.plugin_checks("imbauto-example"), ids=str)
def test_conformance(check):
    check()

"""A bill against its quote."""

import pytest

from harness.core import Failure
from harness.provider.checks.billing import check_against_quote
from harness.provider.interface.contract import PostedBill


@pytest.mark.parametrize(
    "bill",
    [
        PostedBill(0.2, 0.1),  # exactly the quote, with a disk beside it
        PostedBill(0.01, 0.01),  # posted in part
        PostedBill(0.103, 0.103, 3.6, rounding=0.0005),
    ],
)
def test_a_bill_within_the_quote_is_no_overcharge(bill):
    check_against_quote(bill, quoted_per_hour=3.6, held_seconds=100)


@pytest.mark.parametrize(
    ("bill", "words"),
    [
        (PostedBill(0.11, 0.11), r"\$0\.11000 is billed for the GPU\. It was held for at most 100 s"),
        (PostedBill(0, 0, 4.0, rounding=0.0005), r"billed at \$4\.0/h, and was quoted at \$3\.6/h"),
    ],
)
def test_a_bill_above_the_quote_fails_with_both_figures(bill, words):
    with pytest.raises(Failure, match=words):
        check_against_quote(bill, quoted_per_hour=3.6, held_seconds=100)

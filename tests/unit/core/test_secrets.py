import base64
import json
from urllib.parse import quote, quote_plus

from hypothesis import given, settings
from hypothesis import strategies as st

from harness.core.secrets import MASK, protect, redact, redact_all

secrets = st.text(st.characters(min_codepoint=33, max_codepoint=0x2FF), min_size=4, max_size=30).map(
    "Zq7/{}+9x".format
)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(secrets, st.text(max_size=7), st.text(max_size=7))
def test_no_spelling_of_a_secret_survives(secret, before, after):
    protect(secret)
    for spelling in (secret, quote(secret, safe=""), quote_plus(secret), json.dumps(secret)[1:-1]):
        assert spelling not in redact(before + spelling + after)
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        encoded = encode((before + secret + after).encode()).decode()
        assert len(redact(encoded).replace(MASK, "")) <= len(encoded) - len(secret)


def test_data_is_redacted_at_any_depth_and_other_text_is_kept():
    protect("hunter2-hunter2")
    assert redact_all({"hunter2-hunter2": [{"a": "x hunter2-hunter2"}, 3, None]}) == {
        MASK: [{"a": f"x {MASK}"}, 3, None]
    }

"""Finishing a value from the place in the user's text where it began."""

from local_inference.chat.predict.values import Source, fields_of


def test_a_begun_value_is_found_in_any_case_and_only_at_the_start_of_a_word():
    (field,) = fields_of({"properties": {"city": {"type": "string"}}})
    source = Source("from İzmir, past artisan shops, to SAN JOSE.")
    begun = {value for value, _ in source.values(field, "san", []) if value.startswith("san")}
    assert begun == {"san", "san JOSE"}

"""The messages of the API. scripts/python-stubs.sh generates them."""

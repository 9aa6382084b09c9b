"""The ways in which a module's own input splits into elements, and is joined again without some of them."""

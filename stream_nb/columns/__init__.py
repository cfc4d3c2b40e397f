"""Events in columns, and what every other package needs to compare, store and compile them."""

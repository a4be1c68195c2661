"""From the caller's table to arrays, with all that is known of them."""

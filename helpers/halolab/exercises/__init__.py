"""Every kind of exercise: how it is posed, marked and reported."""

"""The course as a whole: laying it out, running its lessons, and describing the machine."""

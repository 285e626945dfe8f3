"""One module for each kind of file that a report is written in."""

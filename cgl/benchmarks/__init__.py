"""The phishing benchmark: a network in, one dataset of samples per stage out."""

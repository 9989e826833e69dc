"""syncshim audit: finds what POSIX allows a power cut to lose, from the calls of one run."""

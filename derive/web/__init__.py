"""`derive serve`: a page on this computer that answers as you type."""

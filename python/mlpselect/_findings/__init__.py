"""What a run found out: one type, one list of codes, and their wording."""

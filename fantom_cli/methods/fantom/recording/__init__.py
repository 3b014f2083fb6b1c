"""What in a recording is no cause, and where its links may lie: a linear first look."""

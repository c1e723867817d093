"""Running a large reader as a teacher, and storing what it says for a small one to learn."""

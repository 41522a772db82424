"""Reading a table: its formats, and what each of its columns holds."""

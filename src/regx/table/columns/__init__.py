"""One set of rules that types the cells of every format.

`scanning.scan` settles what each column holds: `examining` gathers `evidence` from each part,
`kinds` says what kind of column the sum shows, and `verdict` settles how to read it or why it
cannot be read. `decoding.decode` then turns a part into arrays.
"""

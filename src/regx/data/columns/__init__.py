"""One set of rules that types the cells of every format.

`scanning.scan` settles what each column holds: `examining` gathers `evidence` from each part, and
`verdict` judges the sum. `decoding.decode` then turns a part into arrays.
"""

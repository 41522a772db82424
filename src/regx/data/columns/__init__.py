"""One set of rules that types the cells of every format.

`scanning.scan` settles what each column holds, and `decoding.decode` turns a part into arrays.
"""

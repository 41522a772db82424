"""How a table's columns become the numbers that terms take: learned once, then saved and applied.

`training.Recipe` is learned from the training table, and encodes its rows. With a fit it gives a
`saved.SavedRecipe`, which model.json holds, and which reads any later table as training was read.
The commands, `predict` and the estimators all go through these two.
"""

"""The solver for any loss on many sparse columns, where no Hessian would fit."""

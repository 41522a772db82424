from regx.targets.transforms import TRANSFORMS as TRANSFORMS  # TEMPORARY: the whole file
from regx.targets.transforms import Transform as Transform

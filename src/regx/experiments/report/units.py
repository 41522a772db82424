from regx.targets.units import Effect as Effect  # TEMPORARY: the whole file
from regx.targets.units import TargetUnits as TargetUnits

"""What `import xgboost` finds in the child processes of `isoboost run`."""

import isoboost

isoboost.install_as_xgboost()

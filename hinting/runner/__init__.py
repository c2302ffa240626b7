"""`hinting run`: the stages of `dvc.yaml` in parallel, with DVC as the only record."""

"""The metrics of unhinted outputs. `registry` declares each one."""

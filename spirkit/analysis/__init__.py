"""Facts about functions, which passes, conversions and back ends share. Nothing here changes one."""

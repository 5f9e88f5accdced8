"""Reading recipes and other typed files: positions, options, variables and redaction."""

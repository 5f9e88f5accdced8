"""Working out an entity's state from what its writers have said. Nothing here does I/O."""

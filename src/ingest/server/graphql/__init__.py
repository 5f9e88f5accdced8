"""GraphQL, with a schema that follows the entity registry."""

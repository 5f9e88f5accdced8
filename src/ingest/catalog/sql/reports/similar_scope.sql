-- The datasets that are in a pair of `similar`, found by their columns' names alone. This stands
-- in for the second part of similar.sql. Types and profiles are then read only for these.
involved AS (
    SELECT shape FROM alike UNION SELECT other_shape FROM alike
)

SELECT urn FROM schemas JOIN involved USING (shape)

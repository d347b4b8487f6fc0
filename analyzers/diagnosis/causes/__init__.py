"""The stages of the diagnosis: one module for each family of causes."""

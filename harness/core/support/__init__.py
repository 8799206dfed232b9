"""Small tools that know nothing of cases: files, documents, nested data, units and stalls."""

"""The knowledge base that ships with imbauto: tables and a manifest."""

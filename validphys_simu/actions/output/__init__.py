"""How actions present their results: text, tables and figures. No providers here."""

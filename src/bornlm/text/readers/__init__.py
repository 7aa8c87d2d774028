"""Reading files into rows: lines, tables, lexicons and the other formats."""

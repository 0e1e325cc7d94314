"""Writes problems as SBML and PEtab, with no library beyond the standard one."""

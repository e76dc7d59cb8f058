; Gives the addresses in ram.inc to the C code.
EXPORT_TO_C = 1
.include "ram.inc"

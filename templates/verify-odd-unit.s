/* A unit of debug info that is 13 bytes long. A fault that pads debug info to a multiple of 8 bytes
   shows in a program with this unit, or else in the same program without this unit. */
.section .debug_abbrev, "", %progbits
.Labbreviations:
.byte 1, 0x11, 0    /* Abbreviation 1 is a compile unit with no children. */
.byte 0x13, 0x0b    /* Its only attribute is its language, in one byte. */
.byte 0, 0, 0

.section .debug_info, "", %progbits
.4byte 9            /* The length of the rest. */
.2byte 4            /* The version of DWARF. */
.4byte .Labbreviations
.byte 8             /* The size of an address. */
.byte 1, 1          /* The compile unit, in C. */

.section .note.GNU-stack, "", %progbits

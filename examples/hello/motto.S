#define MOTTO "Hello from old Linux"

        .section .rodata
        .globl motto
        .type motto, %object
motto:  .asciz MOTTO
        .size motto, . - motto

        .section .note.GNU-stack, "", %progbits

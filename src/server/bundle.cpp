// The viewer's script and styles. They are apart, so that a change to them compiles nothing else.
asm(".globl stagescope_script, stagescope_styles\n.hidden stagescope_script, stagescope_styles");
#ifdef STAGESCOPE_BUNDLE
asm(".pushsection .rodata\n"
    "stagescope_script: .incbin \"" STAGESCOPE_BUNDLE
    ".js\"\n.byte 0\n"
    "stagescope_styles: .incbin \"" STAGESCOPE_BUNDLE
    ".css\"\n.byte 0\n"
    ".popsection");
#else
asm(".pushsection .rodata\nstagescope_script:\nstagescope_styles: .byte 0\n.popsection");
#endif

"""Tiny games for the drafts to study, each with one way to lose and one thing to earn."""

from tests.consoles.nes.cartridges import WAIT_FOR_VBLANK, image

PAD, PREVIOUS_PAD, MODE, X, Y, TIMER, COUNT, CLOCK, SHOTS = range(0x10, 0x19)
TITLE, PLAY, STOPPED = range(3)


def game(play, stopped="rts", begin="rts", start_mask="10"):
    """Return a ROM with a title screen that Start leaves, and one sprite at X and Y.

    `begin` runs as the title is left, and `play` or `stopped` on each frame in that MODE. The pad's bits are A, B,
    Select, Start, Up, Down, Left and Right, from the highest.
    """
    return image(f"""
        {WAIT_FOR_VBLANK}; again: bit $2002; bpl again
        lda #$FF; ldx #$0; hide: sta $2004; inx; bne hide
        lda #$3F; sta $2006; lda #$11; sta $2006; lda #$30; sta $2007; sta $2007; sta $2007
        lda #$0; sta $2006; sta $2006
        lda #$88; sta $2000; lda #$1E; sta $2001; jmp end
        nmi: lda #$0; sta $2003; lda $14; sta $2004; lda #$41; sta $2004; lda #$0; sta $2004; lda $13; sta $2004
        lda $10; sta $11; lda #$1; sta $4016; lda #$0; sta $4016; ldx #$8
        read: lda $4016; lsr; rol $10; dex; bne read
        lda $12; bne started
        lda $10; and #${start_mask}; cmp #${start_mask}; bne done
        inc $12; jsr centre; jsr begin; rti
        started: cmp #$1; bne halted; jsr play; rti
        halted: jsr stopped
        done: rti
        centre: lda #$78; sta $13; sta $14; rts
        walk: lda $10; lsr; bcc noright; inc $13
        noright: lsr; bcc noleft; dec $13
        noleft: lsr; bcc nodown; inc $14
        nodown: lsr; bcc noup; dec $14
        noup: rts
        begin: {begin}
        play: {play.strip()}
        stopped: {stopped}
    """)


FLAPPING = game("""
    lda $11; eor #$FF; and $10; bpl fall
    lda $14; sec; sbc #$14; cmp #$10; bcc fall; sta $14
    fall: inc $14; lda $14; cmp #$96; bcc flying; inc $12
    flying: rts
""")
"""One button lifts a sprite, which otherwise reaches the ground in 30 frames. There the game freezes."""

ERRANDS = """
    jsr walk
    inc $15; lda $15; and #$3F; bne noclock; inc $17
    noclock: lda $11; eor #$FF; and $10; bpl noshot; inc $18
    noshot: lda $16; lsr; lda #$50; bcc target; lda #$A0
    target: cmp $13; bne nopoint; inc $16
    nopoint: lda $14; cmp #$30; bcc dead; cmp #$C0; bcc alive
    dead: inc $12; lda #$50; sta $15
    alive: lda $13; cmp #$20; bcs notleft; inc $13
    notleft: cmp #$E0; bcc notright; dec $13
    notright: rts
"""
RESPAWN = "dec $15; bne waiting; dec $12; jsr centre; waiting: rts"
RESPAWNING = game(ERRANDS, RESPAWN)
"""COUNT, which is not shown, rises on reaching two places in turn. CLOCK and SHOTS rise too. The top and the bottom
kill, and play begins again with no count of lives."""

LOCKED = game(ERRANDS, RESPAWN, start_mask="60")
"""The same, but only B and Select together leave the title."""

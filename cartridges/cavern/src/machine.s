; Everything that touches the hardware: boot, the mapper, the PPU, the pad and the APU.

.include "ram.inc"
.import _main, room_banks, room_low, room_high, sprite_palettes
.importzp sp
.export _next_frame, _fetch_room, _tile_at, _put_sprite, _play
.export __STARTUP__: absolute = 1   ; this file stands in for cc65's own start-up code

PPU_CTRL   = $2000
PPU_MASK   = $2001
PPU_STATUS = $2002
OAM_ADDR   = $2003
PPU_SCROLL = $2005
PPU_ADDR   = $2006
PPU_DATA   = $2007
PULSE      = $4000
NOISE      = $400C
DMC_FREQ   = $4010
OAM_DMA    = $4014
APU_STATUS = $4015
PAD        = $4016
APU_FRAME  = $4017

MMC1_CONTROL = $8000
MMC1_CHR_LOW = $A000        ; scenery
MMC1_CHR_HIGH = $C000       ; sprites
MMC1_PRG     = $E000

NMI_AND_TALL_SPRITES = %10100000
SHOW_EVERYTHING = %00011110
SPRITE_BANK = 15
SCENERY_FRAMES = 3
C_STACK_TOP = $0600
OFF_SCREEN = $FF

; A room in ROM is its tile kinds, then struct RoomInfo, then a whole nametable.
INFO_SIZE = 35
INFO_CHR_BANK = 16

.macro mmc1_write register  ; five bits of A, lowest first
    .repeat 4
        sta register
        lsr a
    .endrepeat
    sta register
.endmacro

.macro ppu_seek address
    lda #>(address)
    sta PPU_ADDR
    lda #<(address)
    sta PPU_ADDR
.endmacro

.segment "HEADER"
    .byte "NES", $1A, 4, 8, $10, 0, 1

; Early MMC1 chips power on with any bank at $C000, so each bank ends with the same stub.
.repeat 4, bank
    .segment .sprintf("RESET%d", bank)
    sei
    ldx #$FF
    txs
    stx MMC1_CONTROL
    jmp boot
    .word nmi, $FFF0, irq
.endrepeat

.code

boot:
    cld
    lda #$40
    sta APU_FRAME
    lda #0
    sta PPU_CTRL
    sta PPU_MASK
    sta DMC_FREQ
    bit PPU_STATUS
:   bit PPU_STATUS          ; the PPU ignores writes until its second vblank
    bpl :-
    ldx #0
@clear:
    lda #0
    .repeat 8, page
        sta page * $100, x
    .endrepeat
    lda #OFF_SCREEN
    sta oam, x
    inx
    bne @clear
:   bit PPU_STATUS
    bpl :-

    lda #%11110             ; 4 KiB CHR banks, last PRG bank fixed, vertical mirroring
    mmc1_write MMC1_CONTROL
    lda #SPRITE_BANK
    mmc1_write MMC1_CHR_HIGH
    lda #0                  ; also enables cartridge RAM
    mmc1_write MMC1_PRG
    ppu_seek $3F10
:   lda sprite_palettes, x
    sta PPU_DATA
    inx
    cpx #16
    bne :-
    lda #%1001              ; the first pulse channel and noise
    sta APU_STATUS
    lda #>C_STACK_TOP
    sta sp + 1
    lda #NMI_AND_TALL_SPRITES
    sta PPU_CTRL
    jmp _main

; The main loop never overruns a frame, so it does the vblank work and the NMI only has to wake it.
nmi:
    inc frame_count
irq:
    rti

; void next_frame(void): wait for vblank, show what the last frame prepared, and read the pad.
_next_frame:
    ldx oam_used
    lda #OFF_SCREEN
    bne @test               ; always
@hide:
    sta oam, x
    .repeat 4
        inx
    .endrepeat
@test:
    cpx oam_shown
    bcc @hide
    lda oam_used
    sta oam_shown

    lda frame_count
:   cmp frame_count
    beq :-

    bit PPU_STATUS
    lda #0
    sta oam_used
    ldx redraw
    beq @show
    sta redraw
    sta PPU_MASK            ; one dark frame, in which the whole room is written
    jsr draw_room
    jsr draw_changes
    jmp read_pad
@show:
    sta OAM_ADDR
    lda #>oam
    sta OAM_DMA
    jsr draw_changes
    lda #NMI_AND_TALL_SPRITES
    sta PPU_CTRL
    lda #0
    sta PPU_SCROLL
    sta PPU_SCROLL
    lda #SHOW_EVERYTHING
    sta PPU_MASK
    lda frame_count
    and #7
    bne read_pad
    dec scenery_frame
    bpl :+
    lda #SCENERY_FRAMES - 1
    sta scenery_frame
:   jsr choose_scenery

read_pad:
    lda buttons
    eor #$FF
    sta pressed
    lda #1
    sta PAD
    lsr a
    sta PAD
    .repeat 8
        lda PAD
        lsr a
        ror buttons
    .endrepeat
    lda buttons
    and pressed
    sta pressed
    rts

; Lava, torches and gems move because their region's CHR banks take turns.
choose_scenery:
    lda room_info + INFO_CHR_BANK
    clc
    adc scenery_frame
    mmc1_write MMC1_CHR_LOW
    rts

; Needs rendering off, and `pointer` and the PRG bank as fetch_room left them.
draw_room:
    ppu_seek $3F00          ; first, since palette writes after vblank would show as stripes
    ldy #0
:   lda room_info, y
    sta PPU_DATA
    iny
    cpy #16
    bne :-
    ppu_seek $2000
    ldy #0
    ldx #4
@copy:
    .repeat 4
        lda (pointer), y
        sta PPU_DATA
        iny
    .endrepeat
    bne @copy
    inc pointer + 1
    dex
    bne @copy
    jmp choose_scenery

; The status line and the cells whose item has gone.
draw_changes:
    lda hud_changed
    beq @erase
    ppu_seek $2042
    .repeat 6, i
        lda hud + i
        sta PPU_DATA
    .endrepeat
    ppu_seek $2056
    .repeat 8, i
        lda hud + 6 + i
        sta PPU_DATA
    .endrepeat
    lda #0
    sta hud_changed
@erase:
    ldx erase_count
    bne :+
    rts
:   dec erase_count
    lda erase_queue - 1, x  ; cell RRRRCCCC is at nametable offset RRRR0CCCC0
    and #$0F
    sta cell
    lda erase_queue - 1, x
    and #$F0
    asl a
    ora cell
    sta cell
    lda #$20 >> 2
    rol a
    asl cell
    rol a
    tay
    ldx #0
    .repeat 2, half
        sty PPU_ADDR
        lda cell
        ora #half * 32
        sta PPU_ADDR
        stx PPU_DATA
        stx PPU_DATA
    .endrepeat
    jmp @erase

; void fetch_room(u8 index): fill `tiles` and `room_info`, and have the next frame draw the room.
_fetch_room:
    tax
    lda room_banks, x
    mmc1_write MMC1_PRG
    lda room_low, x
    sta pointer
    lda room_high, x
    sta pointer + 1
    ldy #0
    sty erase_count
:   lda (pointer), y
    sta tiles, y
    iny
    bne :-
    inc pointer + 1
:   lda (pointer), y
    sta room_info, y
    iny
    cpy #INFO_SIZE
    bne :-
    sty redraw
    tya
    clc
    adc pointer
    sta pointer
    bcc :+
    inc pointer + 1
:   rts

; u8 tile_at(u8 x): the kind of tile at (x, probe_y). Leaves its index in `cell`.
_tile_at:
    .repeat 4
        lsr a
    .endrepeat
    sta cell
    lda probe_y
    and #$F0
    ora cell
    sta cell
    tay
    ldx #0
    lda tiles, y
    rts

; void put_sprite(u8 picture): a 16 x 16 picture centred on (sprite_x, sprite_y).
_put_sprite:
    ldx oam_used
    bit sprite_flags
    bvc :+
    eor #2                  ; mirrored: the halves change places
:   sta oam + 1, x
    eor #2
    sta oam + 5, x
    lda sprite_flags
    sta oam + 2, x
    sta oam + 6, x
    lda sprite_y
    sec
    sbc #9                  ; the PPU draws sprites one line late
    sta oam, x
    sta oam + 4, x
    lda sprite_x
    sta oam + 7, x
    sec
    sbc #8
    sta oam + 3, x
    bcs :+
    lda #OFF_SCREEN         ; the left half would wrap round to the right edge
    sta oam, x
:   txa
    clc
    adc #8
    sta oam_used
    rts

; void play(u8 sound): the APU's own envelope, sweep and length counter shape each effect.
_play:
    asl a
    asl a
    tay
    ldx #0
    cpy #noises - sounds
    bcc :+
    ldx #NOISE - PULSE
:   .repeat 4, i
        lda sounds + i, y
        sta PULSE + i, x
    .endrepeat
    rts

.rodata
sounds:                     ; in the order of the SOUND_ names in cavern.h
    .byte $82, $9C, $40, $01    ; jump
    .byte $84, $AD, $54, $10    ; gem
    .byte $4F, $DC, $FC, $09    ; prize
    .byte $05, $93, $C0, $10    ; hurt
    .byte $8F, $E4, $A0, $08    ; lost
noises:
    .byte $01, $00, $04, $00    ; swing
    .byte $04, $00, $0C, $10    ; smash

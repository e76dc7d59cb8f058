; Boot, the vblank interrupt, and the copies that must be quick enough to fit in vblank.
; sdcc passes a first pointer in de and a second in bc, and expects no register to be kept.

	.module machine
	.globl _main, _held, _pressed, _frames, _cell_queue

P1 = 0x00
DMA = 0x46
SELECT_DIRECTIONS = 0x20
SELECT_BUTTONS = 0x10
WORK_RAM = 0xC000
WORK_RAM_END = 0xE000
SHADOW_OAM = 0xC000
HIGH_RAM = 0xFF80
MAP_WIDTH = 32

	.area _HEADER (ABS)
	.org 0x40
	jp vblank

	.org 0x100
	nop
	jp boot
	.rept 0x4C		; makebin fills in the header
	.db 0
	.endm

boot:
	di
	ld sp, #WORK_RAM_END
	ld hl, #WORK_RAM
1$:	xor a
	ld (hl+), a
	ld a, h
	cp #>WORK_RAM_END
	jr nz, 1$
	ld de, #HIGH_RAM
	ld bc, #dma
	call _copy_tile
	jp _main

; Runs from high RAM, which is all that the CPU can read during the 160 cycles of a DMA.
dma:
	ld a, #>SHADOW_OAM
	ldh (DMA), a
	ld a, #40
1$:	dec a
	jr nz, 1$
	ret

	.area _CODE
	.area _HOME
	.area _DATA
	.area _CODE

; Counts the frame, and keeps each new press in `pressed` until the game takes it.
vblank:
	push af
	push hl
	ld hl, #_frames
	inc (hl)
	ld a, #SELECT_DIRECTIONS
	ldh (P1), a
	ldh a, (P1)		; the lines need time to settle
	ldh a, (P1)
	or #0xF0
	swap a
	ld l, a
	ld a, #SELECT_BUTTONS
	ldh (P1), a
	.rept 4
	ldh a, (P1)
	.endm
	or #0xF0
	and l
	cpl
	ld hl, #_held
	cp (hl)
	jr z, 1$
	push bc
	ld b, (hl)
	ld (hl), a
	xor b
	and (hl)
	ld hl, #_pressed
	or (hl)
	ld (hl), a
	pop bc
1$:	pop hl
	pop af
	reti

_copy_sprites::
	jp HIGH_RAM

; Copies 20 bytes from bc to de.
_copy_row::
	ld h, b
	ld l, c
	.rept 4
	ld a, (hl+)
	ld (de), a
	inc de
	.endm
	jr sixteen

; Copies 16 bytes from bc to de.
_copy_tile::
	ld h, b
	ld l, c
sixteen:
	.rept 16
	ld a, (hl+)
	ld (de), a
	inc de
	.endm
	ret

; Writes the first `a` cells of the queue to the background map.
_copy_cells::
	ld b, a
	ld hl, #_cell_queue
1$:	ld a, (hl+)
	ld e, a
	ld a, (hl+)
	ld d, a
	ld a, (hl+)
	push hl
	ld h, (hl)
	ld l, a
	ld a, (hl+)
	ld (de), a
	inc e
	ld a, (hl+)
	ld (de), a
	ld a, e
	add #MAP_WIDTH - 1
	ld e, a
	ld a, (hl+)
	ld (de), a
	inc e
	ld a, (hl)
	ld (de), a
	pop hl
	inc hl
	dec b
	jr nz, 1$
	ret

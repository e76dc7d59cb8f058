/* The frame's rhythm. Video memory is written just after the CPU wakes in vblank, or with the LCD off. */

#include "meadow.h"

#define LCD_BASE (LCD_ON | LCD_WINDOW_AT_9C00 | LCD_TALL_SPRITES | LCD_BACKGROUND)
#define FADE_STEPS 3
#define FLINCH_FRAMES 4
#define FLINCH_PALETTE 0xF9

QueuedCell cell_queue[COLUMNS / 2];
u8 cells_queued, scroll_x, scroll_y;
u8 window_top; /* 0 covers the view, and SCREEN_HEIGHT shows all of it. */
bool view_changed;
u8 *tile_to;
const u8 *tile_from;

/* From pale to full. */
static const u8 background_palettes[FADE_STEPS] = {0x40, 0x90, 0xE4};
static const u8 sprite_palettes[FADE_STEPS] = {0x40, 0x90, 0xE0};

static void show_view(void) {
    copy_sprites();
    SCX = scroll_x;
    SCY = scroll_y;
    WY = window_top;
    LCDC = window_top ? LCD_BASE | LCD_WINDOW | LCD_SPRITES : LCD_BASE | LCD_WINDOW;
    view_changed = false;
}

void next_frame(void) {
    __asm__("halt\n nop");
    if (cells_queued) {
        copy_cells(cells_queued);
        cells_queued = 0;
    }
    if (view_changed) show_view();
    if (tile_to) {
        copy_tile(tile_to, tile_from);
        tile_to = 0;
    }
}

static void set_palettes(u8 step) {
    BGP = background_palettes[step];
    OBP0 = sprite_palettes[step];
}

/* Leaves the LCD off, which harms the panel unless it is done in vblank. */
void fade_out(void) {
    for (u8 step = FADE_STEPS - 1; step--;) {
        next_frame();
        set_palettes(step);
    }
    next_frame();
    LCDC = 0;
}

void fade_in(void) {
    show_view();
    for (u8 step = 1; step < FADE_STEPS; step++) {
        next_frame();
        set_palettes(step);
    }
}

void flinch(void) {
    next_frame();
    BGP = FLINCH_PALETTE;
    for (u8 count = FLINCH_FRAMES; count; count--) next_frame();
    set_palettes(FADE_STEPS - 1);
}

void load_tiles(u8 *to, const u8 *from, u8 count) {
    for (; count; count--, to += TILE_BYTES, from += TILE_BYTES) copy_tile(to, from);
}

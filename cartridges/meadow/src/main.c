/* The title screen, the pad, and chance. */

#include <string.h>

#include "meadow.h"

#define PROMPT_ROW 15

volatile u8 held, pressed, frames;
static u16 chance;

/* A 16-bit xorshift. The addition gets it out of the state 0. */
u8 random(void) {
    chance += 0x3D;
    chance ^= chance << 7;
    chance ^= chance >> 9;
    chance ^= chance << 8;
    return chance >> 8;
}

/* One button that went down since it was last taken, or 0. Any others wait their turn. */
u8 take_press(void) {
    u8 button = pressed;
    if (!button) return 0;
    button &= -button;
    __asm__("di");
    pressed &= ~button;
    __asm__("ei");
    chance += frames;
    random();
    return button;
}

u8 wait_press(void) {
    while (!pressed) {
        if (window_top) stir_water();
        next_frame();
    }
    return take_press();
}

static void show_title(void) {
    load_tiles(HIGH_TILES, title_tiles, title_tile_count);
    memcpy(page, title_screen, sizeof page);
    move_pen(4, PROMPT_ROW);
    print("PRESS  START");
    send_rows(0, ROWS);
    fade_in();
    while (wait_press() != PAD_START) {}
}

void main(void) {
    NR52 = 0;
    WX = WINDOW_LEFT;
    IF = 0;
    IE = INTERRUPT_VBLANK;
    __asm__("ei");
    fade_out();
    load_tiles(LOW_TILES, font_tiles, TILE_SCENERY);
    load_tiles(SPRITE_TILES, figure_tiles, FIGURE_TILE_COUNT);
    show_title();
    explore();
}

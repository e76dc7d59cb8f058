/* Text boxes and menus. They are composed in `page`, and sent to the window, which rises over the view. */

#include <string.h>

#include "meadow.h"

#define ROWS_PER_VBLANK 3
#define BAR_TILES 6
enum { TOP_LEFT = TILE_FRAME, TOP, TOP_RIGHT, LEFT, RIGHT, BOTTOM_LEFT, BOTTOM, BOTTOM_RIGHT };

u8 page[ROWS][COLUMNS];
static u8 *pen, *margin;

void clear_rows(u8 first, u8 count) {
    for (u8 *row = page[first]; count; count--, row += COLUMNS) copy_row(row, "                    ");
}

static void draw_edge(u8 *row, u8 left) {
    row[0] = left;
    memset(row + 1, left + 1, COLUMNS - 2);
    row[COLUMNS - 1] = left + 2;
}

/* An empty frame, with the pen at its first letter. */
void draw_frame(u8 first, u8 count) {
    u8 *row = page[first];
    clear_rows(first, count);
    draw_edge(row, TOP_LEFT);
    for (count -= 2, row += COLUMNS; count; count--, row += COLUMNS) {
        row[0] = LEFT;
        row[COLUMNS - 1] = RIGHT;
    }
    draw_edge(row, BOTTOM_LEFT);
    move_pen(1, first + 1);
}

void move_pen(u8 x, u8 y) {
    pen = margin = page[y] + x;
}

void print(const char *words) {
    for (; *words; words++) {
        if (*words == '\n') pen = margin += COLUMNS;
        else *pen++ = *words;
    }
}

void print_number(u16 number) {
    static const u16 powers[] = {1000, 100, 10};
    bool begun = false;
    for (u8 place = 0; place < 3; place++) {
        u8 digit = '0';
        for (u16 power = powers[place]; number >= power; number -= power) digit++;
        if (digit != '0') begun = true;
        if (begun) *pen++ = digit;
    }
    *pen++ = '0' + number;
}

/* A bar, with the numbers under it. */
void print_health(u8 hp, u8 max_hp) {
    u8 pixels = ((u16)hp * (BAR_TILES * 8) + max_hp - 1) / max_hp;
    print("HP ");
    for (u8 tile = 0; tile < BAR_TILES; tile++) {
        u8 part = pixels < 8 ? pixels : 8;
        *pen++ = TILE_BAR + part;
        pixels -= part;
    }
    print("\n   ");
    print_number(hp);
    print("/");
    print_number(max_hp);
}

void send_rows(u8 first, u8 count) {
    static u8 *to, *from;
    to = WINDOW_MAP + first * MAP_COLUMNS;
    from = page[first];
    for (u8 room = 0; count; count--, room--) {
        if (!room) {
            if (LCDC & LCD_ON) next_frame();
            room = ROWS_PER_VBLANK;
        }
        copy_row(to, from);
        to += MAP_COLUMNS;
        from += COLUMNS;
    }
}

static void move_window(u8 top) {
    window_top = top;
    page_open = top != SCREEN_HEIGHT;
    place_figures();
}

/* Shows the first rows of the page at the bottom of the screen. */
void open_page(u8 rows, u8 new_mode) {
    send_rows(0, rows);
    move_window(SCREEN_HEIGHT - rows * 8);
    mode = new_mode;
}

void close_page(void) {
    move_window(SCREEN_HEIGHT);
    mode = MODE_WALKING;
}

/* PAD_A or PAD_B. */
u8 wait_to_close(void) {
    u8 button;
    do button = wait_press() & (PAD_A | PAD_B);
    while (!button);
    return button;
}

void say(const char *words) {
    draw_frame(0, TEXT_ROWS);
    print(words);
    open_page(TEXT_ROWS, MODE_TEXT);
    wait_to_close();
    close_page();
}

/* The question may take three lines. */
bool ask(const char *words) {
    draw_frame(0, TEXT_ROWS);
    print(words);
    move_pen(3, TEXT_ROWS - 2);
    print("A: YES   B: NO");
    open_page(TEXT_ROWS, MODE_MENU);
    bool yes = wait_to_close() == PAD_A;
    close_page();
    return yes;
}
